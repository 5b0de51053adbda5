"""The tabs that need only the report."""

from typing import Any

from django.http import HttpRequest

from evaluations.charts.quality_latency import quality_latency
from evaluations.core.columns import PERCENTILES, column
from evaluations.core.conventions import describe_load, describe_run, describe_scoring
from evaluations.core.layout import Head, standing, table_columns
from evaluations.core.report import ArmRow, Report
from evaluations.forms.limits import limit_controls
from evaluations.models import Run
from evaluations.views.tabs import report_tab


def _cell(head: Head, row: ArmRow) -> dict[str, Any]:
    name = head.column.name
    behind = (
        "run-queries"
        if name in row.metrics
        else "run-method"
        if name in ("usd_per_1k", "pairs_per_query")
        else "run-latency"
    )
    return {
        "head": head,
        "text": head.column.show(row.value(name)),
        "missed": name in row.missed,
        "close": name in row.close_calls,
        "doubt": row.doubts.get(name),
        "interval": row.interval(name),
        "tab": behind if row.value(name) is not None and (behind != "run-latency" or row.requests) else None,
    }


@report_tab("run", "run/decision.html")
def overview(request: HttpRequest, run: Run, report: Report) -> dict[str, Any]:
    heads = table_columns(report)
    return {
        "heads": heads,
        "rows": [(row, standing(report, row), [_cell(head, row) for head in heads]) for row in report.arms],
        "controls": list(limit_controls(report)) if report.status == "finished" else [],
        "figure": quality_latency(report),
        "conventions": describe_run(report),
    }


@report_tab("run-classes", "run/classes.html")
def classes(request: HttpRequest, run: Run, report: Report) -> dict[str, Any]:
    by_class = zip(*(row.classes for row in report.arms), strict=True)
    return {"classes": [(figures[0], list(zip(report.arms, figures, strict=True))) for figures in by_class]}


@report_tab("run-latency", "run/latency.html")
def latency(request: HttpRequest, run: Run, report: Report) -> dict[str, Any]:
    stages = list(dict.fromkeys(name for row in report.arms for name in row.stages))
    return {
        "rows": [(row, [_cell(Head(column(name), "context", ""), row) for name in PERCENTILES]) for row in report.arms],
        "stages": stages,
        "stage_rows": [(row, [row.stages.get(name) for name in stages]) for row in report.arms],
        "has_busy_hour": any(len(row.windows) > 1 for row in report.arms),
        "has_failures": any(row.failures for row in report.arms),
        "load": describe_load(report),
        "mean_rate": report.method.mean_rate,
    }


@report_tab("run-method", "run/method.html")
def method(request: HttpRequest, run: Run, report: Report) -> dict[str, Any]:
    return {
        "measures": [column(name).label for name in report.arms[0].metrics],
        "has_costs": any(row.cost_parts for row in report.arms),
        "scoring": describe_scoring(report),
        "load": describe_load(report),
    }
