"""The Latency tab."""

from typing import Any

from django.http import HttpRequest

from evaluations.charts.capacity import capacity_chart
from evaluations.core.columns import PERCENTILES, column
from evaluations.core.conventions import describe_load, describe_volume
from evaluations.core.headroom import describe_capacity, describe_tail
from evaluations.core.layout import Head
from evaluations.core.report import ArmRow, Report
from evaluations.models import Run
from evaluations.views.report import cell
from evaluations.views.tabs import report_tab

WINDOWS = {"all": "All requests", "busy_hour": "Busy hour", "first_turns": "First turns"}
BREAKDOWNS = {"all": "Average", "slowest": "Slowest 5%"}


def _time_spent(row: ArmRow, stages: list[str]) -> list[dict[str, Any]]:
    return [
        {"title": BREAKDOWNS[name], "whole": each, "stages": [each.stages.get(stage) for stage in stages]}
        for name, each in row.breakdown.items()
    ]


def _by_rate(row: ArmRow, rates: list[float]) -> list[Any]:
    steps = {step.offered_rate: step for step in row.capacity.steps} if row.capacity else {}
    return [steps.get(rate) for rate in rates]


@report_tab("run-latency", "run/latency.html")
def latency(request: HttpRequest, run: Run, report: Report) -> dict[str, Any]:
    arms = report.arms
    stages = list(dict.fromkeys(name for row in arms for each in row.breakdown.values() for name in each.stages))
    rates = sorted({step.offered_rate for row in arms if row.capacity for step in row.capacity.steps})
    return {
        "load": describe_load(report),
        "volume": describe_volume(report),
        "rows": [(row, [cell(report, Head(column(name), "context", ""), row) for name in PERCENTILES]) for row in arms],
        "windows": [(row, [(WINDOWS[name], each) for name, each in row.windows.items()]) for row in arms],
        "has_windows": any(len(row.windows) > 1 for row in arms),
        "stages": stages,
        "time_spent": [(row, _time_spent(row, stages), describe_tail(row)) for row in arms],
        "has_under_load": any(row.under_load for row in arms),
        "rates": rates,
        "capacity": [(row, describe_capacity(report, row), _by_rate(row, rates)) for row in arms],
        "figure": capacity_chart(report),
        "has_failures": any(row.failures for row in arms),
    }
