"""The columns of the report: their names, and how their values are written for people."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches

from evaluations.core.measures import DEFAULT_MEASURES, parse_measure

UNKNOWN = "–"


def _fixed(value: float, decimals: int) -> str:
    """Write with `decimals` places, or as many more as it takes for a small value not to read as zero."""
    if 0 < abs(value) < 10 ** (1 - decimals):
        return f"{value:.{min(1 - math.floor(math.log10(abs(value))), 8)}f}".rstrip("0").rstrip(".")
    return f"{value:,.{decimals}f}"


def milliseconds(value: float) -> str:
    return f"{_fixed(value, 0)} ms"


def dollars(value: float) -> str:
    return f"${_fixed(value, 2)}" if abs(value) < 0.095 and round(value, 2) != value else f"${value:,.2f}"


def percent(value: float) -> str:
    # 99.6% must not read as all, nor 1.4% as a limit of 1%.
    return f"{100 * value:.4g}%" if 0.99 < value < 1 else f"{_fixed(100 * value, 0)}%"


def score(value: float) -> str:
    return f"{value:.3f}"


def change(value: float) -> str:
    return f"{value:+.3f}".replace("-", "−") if round(value, 3) else "0.000"


def number(value: float) -> str:
    return _fixed(value, 0)


@dataclass(frozen=True)
class Column:
    name: str
    label: str
    write: Callable[[float], str]
    limit_name: str = ""

    def show(self, value: float | None) -> str:
        return UNKNOWN if value is None else self.write(value)

    def show_beside(self, value: float, bound: float) -> str:
        """A figure that misses its limit must not read as equal to it, so it gets the digits that it takes."""
        if self.write(value) != self.write(bound):
            return self.write(value)
        return self.show_limit(round(value, 1 - math.floor(math.log10(abs(value - bound)))))

    def show_limit(self, bound: float) -> str:
        """As typed: a limit of 12.5 ms must not read as 12."""
        if self.write is dollars:
            return dollars(bound) if round(bound, 2) == bound else f"${bound:,.8g}"
        return (
            f"{100 * bound:.8g}%" if self.write is percent else f"{bound:,.8g}" + " ms" * (self.write is milliseconds)
        )

    @property
    def its_limit(self) -> str:
        return self.limit_name or f"the {self.label} limit"


PERCENTILES = {"p50_ms": 0.5, "p95_ms": 0.95, "p99_ms": 0.99}

SERVING_COLUMNS = {
    column.name: column
    for column in (
        Column("p50_ms", "p50", milliseconds),
        Column("p95_ms", "p95", milliseconds, "the SLO"),
        Column("p99_ms", "p99", milliseconds),
        Column("error_rate", "Errors", percent, "the error limit"),
        Column("pairs_per_query", "Rerank pairs", number, "the limit on pairs"),
        Column("usd_per_1k", "Cost per 1k", dollars, "the budget"),
    )
}


def column(name: str) -> Column:
    """Find a column by name, in any letter case, or raise ValueError naming the nearest."""
    name = name.strip().lower()
    if name in SERVING_COLUMNS:
        return SERVING_COLUMNS[name]
    try:
        measure = parse_measure(name)
    except ValueError:
        known = [*SERVING_COLUMNS, *DEFAULT_MEASURES]
        nearest = get_close_matches(name, known, n=1, cutoff=0.5)
        hint = f"Did you mean '{nearest[0]}'?" if nearest else f"The columns are {', '.join(known)}."
        raise ValueError(f"there is no column '{name}'. {hint}") from None
    return Column(measure.name, measure.label, score)
