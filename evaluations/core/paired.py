"""Per-query scores: their spread, and the comparison of two arms on the same queries."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from evaluations.core.report import Comparison, Summary

SAME = 1e-12
"""Scores closer than this differ only by rounding."""
SIGNIFICANCE = 0.05


def summarise(scores: NDArray[np.float64], traffic_weighted_mean: float | None) -> Summary:
    return Summary(
        queries=len(scores),
        mean=float(scores.mean()),
        traffic_weighted_mean=traffic_weighted_mean,
        p25=float(np.quantile(scores, 0.25)),
        p50=float(np.quantile(scores, 0.5)),
        zero_rate=float((scores < SAME).mean()),
        perfect_rate=float((scores > 1 - SAME).mean()),
    )


def compare(scores: NDArray[np.float64], baseline: NDArray[np.float64]) -> Comparison:
    """The paired t interval and p-value. The bootstrap is too eager at the size of a query class."""
    changes = scores - baseline
    changes[np.abs(changes) < SAME] = 0
    count, delta = len(changes), float(changes.mean())
    interval = p_value = None
    if count > 1:
        error = float(changes.std(ddof=1)) / count**0.5
        margin = float(stdtrit(count - 1, 0.975)) * error
        interval = (delta - margin, delta + margin)
        p_value = float(2 * stdtr(count - 1, -abs(delta) / error)) if error else float(delta == 0)
    return Comparison(
        delta=delta,
        interval=interval,
        p_value=p_value,
        wins=int((changes > 0).sum()),
        ties=int((changes == 0).sum()),
        losses=int((changes < 0).sum()),
    )


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """Correct for having compared several arms."""
    adjusted, floor = {}, 0.0
    for place, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - place) * p_values[name]))
        adjusted[name] = floor
    return adjusted
