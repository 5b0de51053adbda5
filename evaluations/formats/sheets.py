"""A report as plain tables of text and unrounded numbers, for the spreadsheet writers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evaluations.core.columns import SERVING_COLUMNS, is_class_loss
from evaluations.core.conventions import describe_run
from evaluations.core.cost import monthly_bill
from evaluations.core.firmness import describe_firmness
from evaluations.core.layout import standing
from evaluations.core.query_scores import QueryScores
from evaluations.core.report import ArmRow, Report
from evaluations.core.verdict import describe_decision, describe_limit, describe_what_if, objective_label

Value = str | float | None
"""None is an unknown figure, and leaves its cell empty."""


class Sheet(NamedTuple):
    name: str
    header: list[str]
    rows: Sequence[Sequence[Value]]


def summary_sheet(report: Report) -> Sheet:
    return Sheet("Summary", ["Experiment", report.experiment], [row for row in _summary(report) if row[1]])


def _summary(report: Report) -> Iterator[tuple[str, str | None]]:
    yield "Run", f"{report.run}, {report.status}" if report.run else None
    yield "What if", describe_what_if(report)
    yield "Verdict", " ".join([report.verdict, *report.verdict_notes])
    if report.decision:
        chose, *notes = describe_decision(report.decision)
        yield "Decision", " ".join([f"{chose} on {report.decision.at:%Y-%m-%d}.", *notes])
        yield "Reason", report.decision.reason
    yield "Objective", objective_label(report)
    yield "Baseline", report.baseline
    yield "Limits", ", ".join(describe_limit(name, limit, report.column) for name, limit in report.limits.items())
    yield from describe_firmness(report)
    yield from (("Warning", notice.message) for notice in report.warnings)
    yield "Method", describe_run(report)


def arms_sheet(report: Report) -> Sheet:
    rows = [_arm(report, row) for row in report.arms]
    return Sheet("Arms", list(rows[0]), [list(row.values()) for row in rows])


def _arm(report: Report, row: ArmRow) -> dict[str, Value]:
    versus, names = row.vs_baseline, [*row.metrics, *filter(is_class_loss, report.limits), *SERVING_COLUMNS]
    low, high = (versus.interval if versus else None) or (None, None)
    # These heads have spaces, which no column's name has.
    return {
        "arm": row.name,
        "arm description": row.description,
        "arm standing": standing(report, row),
        "why out": "; ".join(row.reasons),
        **{name: row.value(name) for name in names},
        "usd a month": monthly_bill(row, report.method),
        "timed requests": row.requests,
        "unreliable figures": "; ".join(f"{name}: {why}" for name, why in row.doubts.items()),
        "objective": report.objective,
        "weighting": report.weighting,
        "baseline": report.baseline,
        "change from baseline": versus.delta if versus else None,
        "change low": low,
        "change high": high,
        "adjusted p": versus.adjusted_p_value if versus else None,
        **{f"queries {word}": getattr(versus, name, None) for word, name in _OUTCOMES.items()},
        "what if": describe_what_if(report) or "",
    }


_OUTCOMES = {"won": "wins", "tied": "ties", "lost": "losses"}


def classes_sheet(report: Report) -> Sheet:
    header = ["class", "share", "queries", "arm", report.objective, "change", "change low", "change high", "p95_ms"]
    rows = [
        [
            own.name,
            own.share,
            own.queries,
            row.name,
            own.objective,
            own.delta,
            *(own.interval or (None, None)),
            own.p95_ms,
        ]
        for place in range(len(report.arms[0].classes))
        for row in report.arms
        for own in [row.classes[place]]
    ]
    return Sheet("Classes", header, rows)


def queries_sheet(report: Report, scores: QueryScores) -> Sheet:
    """A row for each query and arm."""
    names = list(report.arms[0].metrics)
    rows = []
    for index, key in enumerate(scores.keys):
        for row in report.arms:
            of_arm, cell = (
                scores.scores.get(row.name, {}),
                scores.cell(index, row.name, report.baseline, report.objective),
            )
            values = [of_arm[name][index] if name in of_arm else None for name in names]
            rows.append([key, scores.texts[index], scores.classes[index], row.name, *values, cell.delta, cell.failure])
    change = f"{report.objective} change from {report.baseline}"
    return Sheet("Queries", ["query id", "query text", "class", "arm", *names, change, "request failure"], rows)
