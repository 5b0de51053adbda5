"""Latency percentiles over raw samples, and how far to trust them."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

CLUMP_BLOCKS = 20


def percentile(samples: NDArray[np.floating], share: float) -> float:
    """Nearest rank: always a time that some request really took, here to the microsecond."""
    return round(float(np.quantile(samples, share, method="inverted_cdf")), 3)


def percentile_interval(samples: NDArray[np.floating], share: float) -> tuple[float, float] | None:
    """A 95% interval for a percentile of samples in send order, or None if there are too few.

    Slow requests come in clumps, so the samples are worth fewer independent ones. How many fewer is read from
    how unevenly the tail falls over 20 blocks. The Clopper-Pearson interval for the tail's share at that
    smaller size then gives the two ranks.
    """
    count, tail = len(samples), 1 - share
    if count < CLUMP_BLOCKS or count * tail < 1:
        return None
    slow = samples > np.quantile(samples, share, method="inverted_cdf")
    block_shares = [block.mean() for block in np.array_split(slow, CLUMP_BLOCKS)]
    design_effect = max(1.0, float(np.var(block_shares, ddof=1)) / CLUMP_BLOCKS / (share * tail / count))
    size = count / design_effect * (1.96 / stdtrit(CLUMP_BLOCKS - 1, 0.975)) ** 2
    in_tail = size * tail
    least = betaincinv(in_tail, size - in_tail + 1, 0.025)
    most = betaincinv(in_tail + 1, size - in_tail, 0.975)
    return percentile(samples, 1 - most), percentile(samples, 1 - least)
