"""The tabs that need only the report."""

from typing import Any

from django.http import HttpRequest

from evaluations.charts.quality_latency import is_plotted, quality_latency
from evaluations.core.columns import column
from evaluations.core.conventions import describe_load, describe_run, describe_scoring
from evaluations.core.layout import Head, figure_in_cell, standing, table_columns
from evaluations.core.report import ArmRow, Report
from evaluations.forms.limits import limit_controls
from evaluations.models import Run
from evaluations.views.tabs import report_tab


def _tab_behind(row: ArmRow, name: str) -> str | None:
    if row.value(name) is None:
        return None
    if name in row.metrics:
        return "run-queries"
    if name in ("usd_per_1k", "pairs_per_query"):
        return "run-method"
    return "run-latency" if row.requests else None


def cell(report: Report, head: Head, row: ArmRow) -> dict[str, Any]:
    name = head.column.name
    return {
        "head": head,
        "text": figure_in_cell(report, row, name),
        "missed": name in row.missed,
        "close": name in row.close_calls,
        "doubt": row.doubts.get(name),
        "interval": row.interval(name),
        "tab": _tab_behind(row, name),
    }


@report_tab("run", "run/decision.html")
def overview(request: HttpRequest, run: Run, report: Report) -> dict[str, Any]:
    heads = table_columns(report)
    return {
        "heads": heads,
        "rows": [(row, standing(report, row), [cell(report, head, row) for head in heads]) for row in report.arms],
        "controls": list(limit_controls(report)) if report.status == "finished" else [],
        "figure": quality_latency(report),
        "unplotted": [row.name for row in report.arms if not is_plotted(row)],
        "conventions": describe_run(report),
    }


@report_tab("run-classes", "run/classes.html")
def classes(request: HttpRequest, run: Run, report: Report) -> dict[str, Any]:
    by_class = zip(*(row.classes for row in report.arms), strict=True)
    return {"classes": [(figures[0], list(zip(report.arms, figures, strict=True))) for figures in by_class]}


@report_tab("run-method", "run/method.html")
def method(request: HttpRequest, run: Run, report: Report) -> dict[str, Any]:
    return {
        "measures": [column(name).label for name in report.arms[0].metrics],
        "has_costs": any(row.cost_parts for row in report.arms),
        "scoring": describe_scoring(report),
        "load": describe_load(report),
    }
