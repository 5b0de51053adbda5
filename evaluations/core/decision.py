"""Filter by the limits, then take the highest objective. No column is traded against another."""

import math
from collections.abc import Mapping, Sequence

from evaluations.core.capacity import held_to
from evaluations.core.columns import SERVING_COLUMNS, column
from evaluations.core.errors import InputError
from evaluations.core.gate import apply_gate
from evaluations.core.limits import Limit, changed_limits
from evaluations.core.paired import SAME, SIGNIFICANCE, holm
from evaluations.core.report import ArmRow, Report
from evaluations.core.verdict import write_verdict


def decide(report: Report, limits: Mapping[str, Limit]) -> Report:
    """A copy of the report, decided under these limits."""
    finished = report.status == "finished"
    rows = [_judged(limits, row, report.objective, finished) for row in report.arms]
    decided = report.model_copy(update={"limits": dict(limits), "arms": rows, "winner": None, "too_close": []})
    # Where nothing scores, the labels and the results do not meet, and there is nothing to choose by.
    anything_scores = any(row.value(report.objective) and not row.ids_do_not_match for row in rows)
    if anything_scores and (eligible := [row for row in rows if row.eligible]):
        winner = _best(eligible, report.objective)
        adjusted = holm(winner.p_values)
        if winner.vs_baseline and winner.vs_baseline.adjusted_p_value is not None:
            # The same p-value as the report shows, so that a gain is never both proven and too close to call.
            adjusted[report.baseline] = winner.vs_baseline.adjusted_p_value
        decided.winner = winner.name
        decided.too_close = [
            row.name for row in eligible if row is not winner and adjusted.get(row.name, 1) >= SIGNIFICANCE
        ]
    apply_gate(decided)
    decided.verdict, *decided.verdict_notes = write_verdict(decided)
    return decided


def under_changed_limits(report: Report, changes: Sequence[Sequence[str]]) -> Report:
    """Decide again with some of the declared limits replaced. With no changes, the report stays as it was stored."""
    if not changes:
        return report
    limits = changed_limits(report.declared_limits, [(key, text) for key, text in changes])
    measured = report.arms[0].metrics
    if absent := [name for name in limits if name not in SERVING_COLUMNS and name not in measured]:
        raise InputError(f"This run did not measure {absent[0]}. It has {', '.join(measured)}.")
    return decide(report, limits)


def _best(eligible: list[ArmRow], objective: str) -> ArmRow:
    """Equal objectives go to the cheaper arm, then the faster."""
    top = max(row.value(objective) or 0 for row in eligible)
    equals = [row for row in eligible if top - (row.value(objective) or 0) < SAME]
    return min(
        equals, key=lambda row: [math.inf if each is None else round(each, 9) for each in (row.usd_per_1k, row.p95_ms)]
    )


def _judged(limits: Mapping[str, Limit], row: ArmRow, objective: str, finished: bool) -> ArmRow:
    # A ranking file sends no requests, so it has no errors to limit.
    applying = {name: limit for name, limit in limits.items() if row.live or name != "error_rate"}
    misses = {name: miss for name, limit in applying.items() if (miss := _miss(row, name, limit))}
    reasons = list(misses.values())
    if row.stopped:
        reasons = ["Kept failing and was stopped"]
    elif row.value("error_rate") == 1:
        reasons = ["Every request failed"]
    elif row.value(objective) is None:
        reasons.append(f"{column(objective).label} was not measured")
    close_calls = [
        name
        for name, limit in applying.items()
        if name not in row.doubts
        and (interval := row.interval(name))
        and any(interval[0] <= bound <= interval[1] for bound in limit.bounds)
    ]
    outcome = {"eligible": finished and not reasons, "missed": list(misses), "close_calls": close_calls}
    return row.model_copy(
        update=outcome | {"reasons": reasons, "capacity": row.capacity and held_to(row.capacity, limits)}
    )


def _miss(row: ArmRow, name: str, limit: Limit) -> str | None:
    """Say how the arm is not known to be within the limit. An unknown value is within none."""
    shown, value = column(name), row.value(name)
    if value is None:
        return f"{shown.label} is unknown"
    if name in row.doubts:
        return f"{shown.label} cannot be trusted: {row.doubts[name]}"
    bound = limit.broken_bound(value)
    if bound is None:
        return None
    return f"{'Over' if value > bound else 'Under'} {shown.its_limit} by {shown.show(abs(value - bound))}"
