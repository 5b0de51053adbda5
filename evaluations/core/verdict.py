"""The decision in words."""

import math
from collections.abc import Iterator

from evaluations.core.columns import PERCENTILES, change, column, dollars, score
from evaluations.core.latency import SENDER_BEHIND
from evaluations.core.limits import Limit
from evaluations.core.paired import SAME
from evaluations.core.report import ArmRow, Report
from evaluations.core.wording import listed

UNFINISHED = {
    "queued": "The run is waiting to start.",
    "running": "The run is under way.",
    "cancelled": "No verdict: the run was cancelled.",
    "interrupted": "No verdict: the run was interrupted.",
    "failed": "No verdict: the run failed.",
}
MOST_NAMED = 4
"""Past this many arms a sentence counts them; the table names them."""


def write_verdict(report: Report) -> list[str]:
    """The headline, then the sentences that qualify it."""
    if report.status != "finished":
        if all(row.failed for row in report.arms):
            return ["No verdict: every arm failed."]
        return [UNFINISHED[report.status]]
    if all(row.objective is None for row in report.arms):
        return ["No verdict: relevance was not measured."]
    if not report.winner and any(row.eligible for row in report.arms):
        return [f"No verdict: no arm scores on {column(report.objective).label}. Check the labels and the ids."]
    lead = _with_winner(report, report.arm(report.winner)) if report.winner else _without_winner(report)
    return [*lead, *_misses(report), *_caveats(report)]


def describe_limit(name: str, limit: Limit) -> str:
    shown = column(name)
    bounds = [shown.show_limit(bound) for bound in limit.bounds]
    if len(bounds) == 2:
        return f"{shown.label} from {bounds[0]} to {bounds[1]}"
    if limit.max is None:
        return f"{shown.label} ≥ {bounds[0]}"
    return {"p95_ms": bounds[0], "usd_per_1k": f"{bounds[0]} per 1k"}.get(name, f"{shown.label} ≤ {bounds[0]}")


def describe_what_if(report: Report) -> str | None:
    if report.limits == report.declared_limits:
        return None
    limits = [describe_limit(name, limit) for name, limit in report.limits.items()] or ["none"]
    return f"What if: these are not the declared limits, but {listed(limits)}."


def _with_winner(report: Report, winner: ArmRow) -> Iterator[str]:
    label, best = column(report.objective).label, winner.value(report.objective) or 0
    stated = [describe_limit(name, limit) for name, limit in report.limits.items() if name != "error_rate"]
    within = f" within {listed(stated)}" if stated else ""
    eligible = [row for row in report.arms if row.eligible]
    if len(report.arms) == 1:
        yield f"{winner.name}, the only arm, scores {score(best)} on {label}{within}."
        return
    if len(eligible) == 1:
        why = f"the only arm{within or ' that is eligible'}, with {label} {score(best)}"
    else:
        why = f"the highest {label} ({score(best)}){within}"

    gain, baseline_holds = winner.vs_baseline, report.baseline in report.too_close
    loaded = winner.under_load if winner.under_load and winner.under_load.worse else None
    best_offline = "is provisionally best offline" if _is_provisional(report) else "is best offline"
    if baseline_holds:
        yield f"No proven gain: {winner.name} cannot be told from the baseline, {report.baseline}."
    elif loaded:
        yield f"{winner.name} is best when idle, but served worse results under load."
    else:
        name = f"The baseline, {winner.name}," if winner.name == report.baseline else winner.name
        yield f"{name} {best_offline}: {why}."
    if baseline_holds or loaded:
        yield f"{winner.name} has {why}." if len(eligible) > 1 else f"{winner.name} is {why}."
    if gain and abs(gain.delta) > SAME:
        likely = f" (95% interval {change(gain.interval[0])} to {change(gain.interval[1])})" if gain.interval else ""
        yield f"That is {change(gain.delta)} against {'it' if baseline_holds else 'the baseline'}{likely}."
        if report.arm(report.baseline).quality_error_rate:
            yield "The baseline failed on some queries and scored 0 there, which flatters the change."
    yield from _rivals(report, winner, named_already=report.baseline if baseline_holds else None)


def _rivals(report: Report, winner: ArmRow, named_already: str | None) -> Iterator[str]:
    rivals = [report.arm(name) for name in report.too_close]
    best = winner.value(report.objective) or 0
    if equals := [row.name for row in rivals if best - (row.value(report.objective) or 0) < SAME]:
        has_tie_break = winner.usd_per_1k is not None or winner.p95_ms is not None
        yield f"It ties with {_names(equals)}{'; a tie goes to the cheaper arm, then the faster' * has_tie_break}."
    if close := [row.name for row in rivals if row.name not in (*equals, named_already)]:
        yield f"On relevance it is too close to call against {_names(close)}."
    priced = [(row.usd_per_1k, row.name) for row in rivals if row.usd_per_1k is not None]
    if priced and winner.usd_per_1k is not None and min(priced)[0] < winner.usd_per_1k - SAME:
        cost, name = min(priced)
        prices = f"{dollars(cost)} per 1k against {dollars(winner.usd_per_1k)}"
        yield f"{name} is the cheapest arm that may be as good: {prices}."


def _without_winner(report: Report) -> Iterator[str]:
    if any(row.doubts.get(name) == SENDER_BEHIND for row in report.arms for name in row.missed):
        yield "No verdict: the sender could not keep up, so the latency figures are not the arms' own."
        return
    yield "No arm is within the limits."
    nearest = min(report.arms, key=lambda row: _distance(report, row))
    if _distance(report, nearest) < math.inf:
        yield f"{nearest.name} is nearest: {listed(reason[0].lower() + reason[1:] for reason in nearest.reasons)}."


def _gap(report: Report, row: ArmRow, name: str) -> tuple[float, float] | None:
    """How far past which bound, where that is known."""
    value = row.value(name)
    if value is None or row.stopped or name in row.doubts:
        return None
    bound = report.limits[name].broken_bound(value)
    return None if bound is None else (abs(value - bound), bound)


def _distance(report: Report, row: ArmRow) -> float:
    """The arm's worst miss, as a share of the limit."""
    gaps = [_gap(report, row, name) for name in row.missed]
    if row.objective is None:
        return math.inf
    return max((gap[0] / max(gap[1], SAME) if gap else math.inf for gap in gaps), default=math.inf)


def _misses(report: Report) -> Iterator[str]:
    failing = [row.name for row in report.arms if row.stopped or "error_rate" in row.missed]
    for name in report.limits:
        shown = column(name)
        missing = [row for row in report.arms if name in row.missed and row.name not in failing]
        gaps = {row.name: gap[0] for row in missing if (gap := _gap(report, row, name))}
        if gaps and report.winner:
            *first, last = map(shown.show, gaps.values())
            amounts = [*(each.removesuffix(" ms") for each in first), last]
            by = f" by {listed(amounts)}" if len(gaps) <= MOST_NAMED else ""
            yield f"{_names(list(gaps))} {'misses' if len(gaps) == 1 else 'miss'} {shown.its_limit}{by}."
        if doubted := [row.name for row in missing if name in row.doubts]:
            yield f"The {shown.label} of {_names(doubted)} cannot be trusted, so it meets no limit."
        if unknown := [row.name for row in missing if row.value(name) is None]:
            why = ", as this run sent no load" if name in PERCENTILES and not report.method.load else ""
            yield f"{shown.label} is not known for {_names(unknown)}{why}, and an unknown figure meets no limit."
    if failing:
        yield f"{_names(failing)} failed too often to be chosen."


def _is_provisional(report: Report) -> bool:
    return bool(report.method.provisional) and any(name in PERCENTILES for name in report.limits)


def _caveats(report: Report) -> Iterator[str]:
    top = (report.arm(report.winner).value(report.objective) or 0) if report.winner else -1
    # A close call matters where it could unseat the winner.
    contenders = [
        row
        for row in report.arms
        if (row.value(report.objective) or 0) > top - SAME and set(row.missed) <= set(row.close_calls)
    ]
    for name in report.limits:
        if close := [row.name for row in contenders if name in row.close_calls]:
            yield f"Close call: in another run {_names(close)} could fall on either side of {column(name).its_limit}."
    if report.winner and not top:
        yield f"{report.winner} finds nothing relevant, so it is no arm to ship."
    if report.winner and (loaded := report.arm(report.winner).under_load) and loaded.worse:
        yield f"Under load its nDCG@10 fell by {score(-loaded.delta)}."
    if _is_provisional(report):
        yield f"The latency verdict is provisional: {report.method.provisional}."
    if any(row.ids_do_not_match for row in report.arms):
        yield "Check the ids first: some results match almost no label."


def _names(names: list[str]) -> str:
    return listed(names) if len(names) <= MOST_NAMED else f"{len(names)} arms"
