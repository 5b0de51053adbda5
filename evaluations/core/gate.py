"""The gate: a pass or a fail for one arm, for a CI pipeline to act on."""

from evaluations.core.columns import column, score
from evaluations.core.paired import SAME
from evaluations.core.report import Report


def apply_gate(report: Report) -> None:
    """Set `gate` and `gate_reasons`. A gate that lacks whole quality results neither passes nor fails."""
    report.gate, report.gate_reasons = None, []
    rule = report.gate_rule
    if rule is None or report.status != "finished":
        return
    arm, baseline = report.arm(rule.arm), report.arm(report.baseline)
    # A baseline that failed on some queries scores low, which would let a worse arm through.
    incomplete = [row.name for row in (arm, baseline) if row.objective is None or row.quality_error_rate]
    if incomplete or arm.objective is None or baseline.objective is None:
        report.gate_reasons = [f"{name} has incomplete quality results" for name in dict.fromkeys(incomplete)]
        return
    report.gate_reasons = list(arm.reasons)
    drop = baseline.objective.mean - arm.objective.mean
    if drop > rule.max_drop + SAME:
        label = column(report.objective).label
        report.gate_reasons.append(f"{label} is {score(drop)} under the baseline, where {rule.max_drop:g} is allowed")
    report.gate = "fail" if report.gate_reasons else "pass"
