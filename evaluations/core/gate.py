"""The gate: a pass or a fail for one arm, for a CI pipeline to act on."""

from evaluations.core.columns import score
from evaluations.core.paired import SAME
from evaluations.core.report import Report
from evaluations.core.under_load import MEASURE


def apply_gate(report: Report) -> None:
    """Set `gate` and `gate_reasons`. A gate that lacks whole quality results neither passes nor fails."""
    report.gate, report.gate_reasons = None, []
    rule = report.gate_rule
    if rule is None or report.status != "finished":
        return
    arm, baseline = report.arm(rule.arm), report.arm(report.baseline)
    # A baseline that failed on some queries scores low, which would let a worse arm through.
    flaws = [
        f"{row.name} has incomplete quality results"
        for row in (arm, baseline)
        if row.value(report.objective) is None or row.quality_error_rate
    ]
    flaws += [f"The ids of {row.name} do not match the labels" for row in (arm, baseline) if row.ids_do_not_match]
    if flaws:
        report.gate_reasons = list(dict.fromkeys(flaws))
        return
    report.gate_reasons = list(arm.reasons)
    shown, drop = report.column(report.objective), report.merit(baseline) - report.merit(arm)
    allowed = f"where {rule.max_drop:g} is allowed"
    if drop > rule.max_drop + SAME:
        side = "under" if shown.sign > 0 else "over"
        report.gate_reasons.append(
            f"{shown.label} is {shown.show_beside(drop, rule.max_drop)} {side} the baseline, {allowed}"
        )
    elif arm.under_load and arm.under_load.worse:
        # What it loses to load beyond what the baseline loses, against whatever lead it has on the same measure.
        lost = (baseline.under_load.delta if baseline.under_load else 0) - arm.under_load.delta
        lead = (arm.metrics[MEASURE] or 0) - (baseline.metrics[MEASURE] or 0)
        # A drop allowed in the units of an own column says nothing about nDCG.
        most = 0 if shown.is_own else rule.max_drop
        if lost > SAME and lost - lead > most + SAME:
            report.gate_reasons.append(
                f"Under load nDCG@10 is about {score(lost - lead)} under the baseline, where {most:g} is allowed"
            )
    report.gate = "fail" if report.gate_reasons else "pass"


def describe_gate(report: Report) -> str | None:
    if report.gate_rule is None or report.status != "finished":
        return None
    outcome = {"pass": "passed", "fail": "failed", None: "could not be decided"}[report.gate]
    return ". ".join([f"The gate on {report.gate_rule.arm} {outcome}", *report.gate_reasons]) + "."
