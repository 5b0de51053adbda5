"""The gate: a pass or a fail for one arm, for a CI pipeline to act on."""

from evaluations.core.columns import column, score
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
        if row.objective is None or row.quality_error_rate
    ]
    flaws += [f"The ids of {row.name} do not match the labels" for row in (arm, baseline) if row.ids_do_not_match]
    if flaws or arm.objective is None or baseline.objective is None:
        report.gate_reasons = list(dict.fromkeys(flaws))
        return
    report.gate_reasons = list(arm.reasons)
    shown, drop = column(report.objective), baseline.objective.mean - arm.objective.mean
    allowed = f"where {rule.max_drop:g} is allowed"
    if drop > rule.max_drop + SAME:
        report.gate_reasons.append(
            f"{shown.label} is {shown.show_beside(drop, rule.max_drop)} under the baseline, {allowed}"
        )
    elif arm.under_load and arm.under_load.worse:
        # What it loses to load beyond what the baseline loses, against whatever lead it has on the same measure.
        lost = (baseline.under_load.delta if baseline.under_load else 0) - arm.under_load.delta
        lead = (arm.metrics[MEASURE] or 0) - (baseline.metrics[MEASURE] or 0)
        if lost > SAME and lost - lead > rule.max_drop + SAME:
            report.gate_reasons.append(
                f"Under load nDCG@10 is about {score(lost - lead)} under the baseline, {allowed}"
            )
    report.gate = "fail" if report.gate_reasons else "pass"
