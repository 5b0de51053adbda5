"""From what was reported of a test to its result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import chdtrc

from evaluations.core.online.estimates import Estimate, Look, rates
from evaluations.core.online.gaps import missing_events
from evaluations.core.online.log import Log
from evaluations.core.online.metrics import LATENCY, Floats, is_repeat, mid_sentence
from evaluations.core.online.plan import Plan
from evaluations.core.online.result import Day, Metric, OnlineArm, OnlineClass, Result
from evaluations.core.online.searches import Searches, searches_of
from evaluations.core.online.verdict import MOST_CROSSED, SPLIT_ALPHA, give_verdict
from evaluations.core.percentiles import percentile, percentile_interval
from evaluations.core.wording import counted

MOST_CLASSES, OTHER_CLASSES = 12, "all smaller classes"
QUIET_DAYS = 2
"""A whole test may close on days with no search, such as a weekend."""


@dataclass(frozen=True)
class Standing:
    """Where a test stands, apart from its data."""

    is_past_end: bool = True
    """Its last planned day is over, and it was not ended before that."""
    ended: bool = False
    """Someone has said that no more data will come."""
    waived: bool = False
    """A guardrail that has no data does not hold a winner back."""


def analyse(plan: Plan, log: Log, standing: Standing, is_open_ended: bool = False) -> Result:
    """`is_open_ended` is for a file of a running test, whose planned days are not known."""
    searches, count = searches_of(log, plan), len(plan.arms)
    days_seen = int(searches.day.max(initial=-1)) + 1
    # A look at part of the data is an early one, however late it is taken.
    is_whole = np.count_nonzero(np.bincount(searches.day)) == plan.days or (
        standing.ended and days_seen >= plan.days - QUIET_DAYS
    )
    gaps = list(missing_events(plan, searches))
    is_final = bool(standing.is_past_end and is_whole and (standing.ended or not gaps))
    look = Look(is_final, plan.lift, count - 1)
    users = np.bincount(searches.arm_of_user, minlength=count)
    expected = users.sum() * np.array(plan.shares)
    split_p = float(chdtrc(count - 1, ((users - expected) ** 2 / expected).sum())) if users.any() else None
    metrics = list(_metrics(plan, searches, look))
    values = searches.metrics.get(plan.metric)
    result = Result(
        trustworthy=(split_p is None or split_p >= SPLIT_ALPHA) and searches.crossed <= MOST_CROSSED * users.sum(),
        sample_ratio_p=split_p,
        users_in_two_arms=searches.crossed,
        is_final=is_final,
        days_seen=days_seen,
        arms=[_arm(plan, searches, place, metrics[0].arms[place]) for place in range(count)],
        metrics=metrics,
        classes=[] if values is None else list(_classes(plan, searches, values, look)),
        days=[] if values is None else list(_days(plan, searches, values, look, days_seen)),
        warnings=[*gaps, *_warnings(plan, searches)],
    )
    give_verdict(result, plan, standing.ended, standing.waived, is_open_ended, bool(gaps))
    if not result.trustworthy:
        parts = [each.arms for each in result.metrics] + [each.arms for each in result.classes]
        for estimate in chain(result.arms, *parts, *(day.so_far for day in result.days)):
            estimate.finding = None
    return result


def _sums(searches: Searches, values: Floats, rows: Any = slice(None)) -> tuple[Floats, Floats]:
    user, own, users = searches.user[rows], values[rows], len(searches.arm_of_user)
    totals, counts = (np.bincount(user, each, users).astype(float) for each in (np.nan_to_num(own), ~np.isnan(own)))
    return totals, counts


def _metrics(plan: Plan, searches: Searches, look: Look) -> Iterator[Metric]:
    known, count = searches.metrics, len(plan.arms)
    context = [name for name in known if name != LATENCY and not is_repeat(name, known, plan.wanted)]
    # Every guardrail is another chance of a false alarm.
    guarding = replace(look, comparisons=look.comparisons * max(len(plan.guardrails), 1))
    for name in dict.fromkeys([*plan.wanted, *context]):
        is_guardrail, sign = name in plan.guardrails, plan.sign(name)
        values = known.get(name, np.full(len(searches.user), np.nan))
        found = rates(*_sums(searches, values), searches.arm_of_user, count)
        yield Metric(
            name=name,
            role="guardrail" if is_guardrail else "primary" if name == plan.metric else "context",
            better="higher" if sign > 0 else "lower",
            is_share=name != "reciprocal_rank" and bool(np.isin(values[~np.isnan(values)], (0, 1)).all()),
            arms=guarding.estimates(found, sign, plan.allowed_harm) if is_guardrail else look.estimates(found, sign),
        )


def _arm(plan: Plan, searches: Searches, place: int, primary: Estimate) -> OnlineArm:
    own = searches.arm_of_user == place
    counts: dict[str, Any] = {"users": int(own.sum()), "searches": int(own[searches.user].sum())}
    arm = OnlineArm(name=plan.arms[place].name, planned_share=plan.shares[place], **primary.model_dump() | counts)
    arm.share = float(own.mean()) if len(own) else None
    if (latency := searches.metrics.get(LATENCY)) is not None:
        times = latency[(searches.served_by == place) & ~np.isnan(latency)]
        if len(times):
            arm.p95_ms, arm.p95_interval_ms = percentile(times, 0.95), percentile_interval(times, 0.95)
    return arm


def _classes(plan: Plan, searches: Searches, values: Floats, look: Look) -> Iterator[OnlineClass]:
    sizes = np.bincount(searches.query_class, minlength=len(searches.classes))
    order = sorted(np.flatnonzero(sizes).tolist(), key=lambda place: (-sizes[place], searches.classes[place]))
    groups = [(searches.classes[place], [place]) for place in order[:MOST_CLASSES]]
    groups += [(OTHER_CLASSES, order[MOST_CLASSES:])] * (len(order) > MOST_CLASSES)
    look = replace(look, comparisons=look.comparisons * len(groups))
    for name, members in groups if len(groups) > 1 else ():
        rows = np.isin(searches.query_class, members)
        found = rates(*_sums(searches, values, rows), searches.arm_of_user, len(plan.arms))
        yield OnlineClass(name=name, share=rows.mean(), arms=look.estimates(found, plan.sign(plan.metric)))


def _days(plan: Plan, searches: Searches, values: Floats, look: Look, days_seen: int) -> Iterator[Day]:
    edges, count = searches.day.searchsorted(np.arange(days_seen + 1)), len(plan.arms)
    totals, counts = np.zeros((2, len(searches.arm_of_user)))
    for day in range(days_seen):
        own_totals, own_counts = _sums(searches, values, slice(*edges[day : day + 2]))
        totals, counts = totals + own_totals, counts + own_counts
        sums, sizes = (np.bincount(searches.arm_of_user, each, count) for each in (own_totals, own_counts))
        then = replace(look, is_final=look.is_final and day == days_seen - 1)
        yield Day(
            date=plan.starts_on + timedelta(days=day),
            rates=[total / size if size else None for total, size in zip(sums, sizes, strict=True)],
            so_far=then.estimates(rates(totals, counts, searches.arm_of_user, count), plan.sign(plan.metric)),
        )


def _warnings(plan: Plan, searches: Searches) -> Iterator[str]:
    def some(count: int) -> str:
        return counted(count, "search", "searches")

    if searches.crossed:
        seen = f"{counted(searches.crossed, 'user')} of {len(searches.arm_of_user):,}"
        yield f"{seen} met more than one arm. Each counts in the first, which makes a difference look smaller."
    if searches.outside:
        yield f"Left out {some(searches.outside)} from before or after the planned days."
    if searches.unassigned:
        yield f"Left out {some(searches.unassigned)} with no arm. Send those users' assignments."
    if searches.replaced:
        yield f"Left out {some(searches.replaced)} whose id came again for another user. Give each its own id."
    if searches.merged:
        yield f"{counted(searches.merged, 'search id')} came with more than one time. Each counts as one search."
    if searches.stray_events:
        yield f"Left out {counted(searches.stray_events, 'event')} whose search has not come."
    for name in dict.fromkeys([*plan.wanted, *[LATENCY] * bool(plan.slo_ms)]):
        if name in searches.metrics and (blank := int(np.isnan(searches.metrics[name]).sum())):
            words = f"{mid_sentence(name)} leaves out {some(blank)} of {len(searches.user):,} with no value"
            yield f"The figure for {words}. Where a blank really means 0, write 0."
