"""The Latency tab."""

from typing import Any

from django.http import HttpRequest, QueryDict

from evaluations.charts.capacity import capacity_chart
from evaluations.charts.distribution import distribution_chart
from evaluations.charts.p95_lines import by_hour_chart, over_time_chart
from evaluations.charts.traffic_shape import traffic_chart
from evaluations.core.columns import PERCENTILES, column
from evaluations.core.conventions import describe_load, describe_volume
from evaluations.core.headroom import describe_capacity, describe_tail
from evaluations.core.layout import Head
from evaluations.core.profile import Profile
from evaluations.core.profile_words import describe_hours, describe_over_time, describe_traffic
from evaluations.core.report import ArmRow, Report
from evaluations.core.two_arms import choose_pair, read_pair
from evaluations.models import Run
from evaluations.services.profiles import profile_for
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


def _charts(report: Report, profile: Profile, in_front: list[str]) -> dict[str, Any]:
    hours = [{each.hour: each for each in profile.arm(row.name).hours} for row in report.arms]
    return {
        "distribution": distribution_chart(report, profile),
        "over_time": over_time_chart(report, profile, in_front),
        "over_time_words": describe_over_time(report, profile),
        "by_hour": by_hour_chart(report, profile, in_front),
        "by_hour_words": describe_hours(report, profile),
        "hours": [(hour, [its.get(hour) for its in hours]) for hour in sorted(set().union(*hours))],
        "traffic": traffic_chart(report, profile),
        "traffic_words": describe_traffic(report, profile),
    }


def latency_context(run: Run, report: Report, parameters: QueryDict) -> dict[str, Any]:
    """What `run/_latency.html` shows. The parameters `one` and `other` name the arms to compare."""
    arms = report.arms
    pair = choose_pair(report, parameters.get("one"), parameters.get("other")) or ()
    profile = profile_for(run) if report.method.load else Profile()
    stages = list(dict.fromkeys(name for row in arms for each in row.breakdown.values() for name in each.stages))
    rates = sorted({step.offered_rate for row in arms if row.capacity for step in row.capacity.steps})
    return _charts(report, profile, [row.name for row in pair]) | {
        "has_charts": report.method.load is not None,
        "timed": [row for row in arms if row.requests],
        "pair": pair,
        "reading": read_pair(report, *pair) if pair else None,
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


@report_tab("run-latency", "run/latency.html")
def latency(request: HttpRequest, run: Run, report: Report) -> dict[str, Any]:
    return latency_context(run, report, request.GET)
