"""Rates and their differences with the user as the unit, since one user's searches are alike."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import stdtr, stdtrit

from evaluations.core.online.metrics import Floats
from evaluations.core.online.plan import ALPHA

EARLY_ALPHA, ROUNDING = 0.01, 1e-12
FEWEST_USERS, FEWEST_WITH_ANY = 100, 20
"""In each arm, and in the two together, before the normal approximation is trusted with a verdict."""

Interval = tuple[float, float]


class Rate(NamedTuple):
    value: float
    variance: float
    users: int
    searches: int
    users_with_any: int


class Estimate(BaseModel):
    """One arm's figure, and how it stands against the control's."""

    rate: float | None = None
    users: int = 0
    searches: int = 0
    delta: float | None = None
    interval: Interval | None = None
    lift: float | None = None
    lift_interval: Interval | None = None
    p_value: float | None = None
    """Only at the planned end, and before any correction."""
    finding: Literal["better", "worse"] | None = None
    """Set where the difference is beyond chance, allowing for the number of candidates."""
    is_enough: bool = False
    """There are enough users, and enough with an outcome, for a finding."""


def rates(totals: Floats, counts: Floats, arm_of_user: NDArray[np.int8], arms: int) -> list[Rate | None]:
    """From each user's sum and number of searches. The variance of Σy / Σx is var(y − Rx) / (n · mean(x)²)."""
    found: list[Rate | None] = []
    for arm in range(arms):
        own = (arm_of_user == arm) & (counts > 0)
        y, x = totals[own], counts[own]
        if not len(x):
            found.append(None)
            continue
        value = y.sum() / x.sum()
        variance = np.var(y - value * x, ddof=1) / (len(x) * x.mean() ** 2) if len(x) > 1 else math.nan
        found.append(Rate(float(value), float(variance), len(x), int(x.sum()), int(np.count_nonzero(y))))
    return found


@dataclass(frozen=True)
class Look:
    """How a test is being looked at: once at its planned end, or at any time before."""

    is_final: bool
    lift: float
    comparisons: int

    def reach(self, control: Rate, other: Rate, comparisons: int = 1) -> float:
        """The half-width of an interval, in standard errors."""
        if self.is_final:
            return float(stdtrit(_freedom(control, other), 1 - ALPHA / 2 / comparisons))
        # Robbins's normal mixture, which holds at every look at once. It is narrowest around the planned lift.
        variance = control.variance + other.variance
        ratio = 1 + ((self.lift * control.value) ** 2 or variance) / variance
        return math.sqrt(ratio / max(ratio - 1, 1e-12) * math.log(ratio * (comparisons / EARLY_ALPHA) ** 2))

    def estimates(self, found: list[Rate | None], sign: int, allowed_harm: float = 0) -> list[Estimate]:
        own = [Estimate(rate=its.value, users=its.users, searches=its.searches) if its else Estimate() for its in found]
        for estimate, rate in zip(own[1:], found[1:], strict=True):
            if found[0] and rate:
                self._compare(estimate, found[0], rate, sign, allowed_harm)
        return own

    def _compare(self, estimate: Estimate, control: Rate, other: Rate, sign: int, allowed_harm: float) -> None:
        delta = estimate.delta = other.value - control.value
        variance = control.variance + other.variance
        margin = ROUNDING * max(abs(control.value), abs(other.value), 1e-100)
        estimate.lift = delta / control.value if control.value > margin else None
        # With one user, or with no spread, an interval would claim a certainty that nobody has.
        if variance > margin**2:
            error, reach = math.sqrt(variance), self.reach(control, other)
            margin = self.reach(control, other, self.comparisons) * error
            estimate.interval = delta - reach * error, delta + reach * error
            estimate.lift_interval = _lift_interval(control, other, reach)
            if self.is_final:
                estimate.p_value = float(2 * stdtr(_freedom(control, other), -abs(delta) / error))
        estimate.is_enough = _is_enough(control, other)
        if estimate.is_enough:
            harm = allowed_harm * abs(control.value)
            estimate.finding = "better" if sign * delta > margin else "worse" if sign * delta < -margin - harm else None


def _is_enough(control: Rate, other: Rate) -> bool:
    with_any = control.users_with_any + other.users_with_any
    return min(control.users, other.users) >= FEWEST_USERS and with_any >= FEWEST_WITH_ANY


def _freedom(one: Rate, other: Rate) -> float:
    """Welch's degrees of freedom."""
    total = one.variance + other.variance
    return 1 / sum((each.variance / total) ** 2 / (each.users - 1) for each in (one, other))


def _lift_interval(control: Rate, other: Rate, reach: float) -> Interval | None:
    """Fieller's, which holds 0 exactly when the difference's interval does."""
    square = control.value**2 - reach**2 * control.variance
    if control.value <= 0 or square <= 0:
        return None
    middle = control.value * other.value
    half = math.sqrt(max(middle**2 - square * (other.value**2 - reach**2 * other.variance), 0))
    return (middle - half) / square - 1, (middle + half) / square - 1
