"""The limit controls of a report, whose state is the page's URL."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.http import QueryDict

from evaluations.core.columns import PERCENTILES, SERVING_COLUMNS, column
from evaluations.core.limits import Limit
from evaluations.core.report import Report

ALWAYS_OFFERED = ("p95_ms", "usd_per_1k")
TITLES = {"p95_ms": "Latency SLO, p95", "usd_per_1k": "Budget per 1k queries", "error_rate": "Errors (0.01 is 1%)"}


@dataclass(frozen=True)
class Control:
    key: str
    title: str
    value: str
    declared: str
    prefix: str
    unit: str
    slider_max: str
    slider_step: str


def _typed(value: float | None) -> str:
    return "" if value is None else f"{value:.12g}"


def _bounds(limits: Mapping[str, Limit]) -> dict[str, float]:
    sides = (
        (key, bound) for name, each in limits.items() for key, bound in ((name, each.max), (f"{name}.min", each.min))
    )
    return {key: bound for key, bound in sides if bound is not None}


def asked_limits(report: Report, parameters: QueryDict) -> list[tuple[str, str]]:
    """The URL's parameters that name a column. The others belong to the page."""
    known = {*SERVING_COLUMNS, *report.arms[0].metrics}
    return [(key, parameters.get(key, "")) for key in parameters if key.partition(".")[0] in known]


def what_if(report: Report) -> dict[str, str]:
    """The URL parameters that turn the declared limits into the ones in force."""
    declared, current = _bounds(report.declared_limits), _bounds(report.limits)
    return {key: _typed(current.get(key)) for key in declared | current if declared.get(key) != current.get(key)}


def limit_controls(report: Report) -> Iterator[Control]:
    declared, current = _bounds(report.declared_limits), _bounds(report.limits)
    offered = [name for name in ALWAYS_OFFERED if any(row.value(name) is not None for row in report.arms)]
    for key in dict.fromkeys([*offered, *declared, *current]):
        name, _, side = key.partition(".")
        # Nobody shops for an error rate, so that limit gets a control only once it matters.
        if name == "error_rate" and not any(row.value(name) for row in report.arms) and key not in what_if(report):
            continue
        values = [row.value(name) or 0 for row in report.arms if not row.stopped and name not in row.doubts]
        reach = 1.2 * max(*values, declared.get(key, 0), current.get(key, 0), 0) or 1
        step = 10 ** math.floor(math.log10(reach / 50))
        is_share = name == "error_rate" or name not in SERVING_COLUMNS
        yield Control(
            key=key,
            title=TITLES.get(key) or f"{column(name).label}, at {'least' if side else 'most'}",
            value=_typed(current.get(key)),
            declared=column(name).show_limit(declared[key]) if key in declared else "no limit",
            prefix="$" if name == "usd_per_1k" else "",
            unit="ms" if name in PERCENTILES else "",
            slider_max=_typed(min(math.ceil(reach / step) * step, 1 if is_share else math.inf)),
            slider_step=_typed(step),
        )
