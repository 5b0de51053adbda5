"""Finds a cache that the arms share: whichever goes first warms it for the rest."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import stdtr

from evaluations.core.samples import Chunk
from evaluations.core.spec import LoadSpec

SMALLEST_SAVING = 0.15
SMALLEST_SAVING_MS = 1.0
CERTAINTY = 0.005
MIRROR_PERIODS = 10
FEWEST_IN_A_CELL = 5


def shared_cache_saving(samples: Mapping[str, Sequence[Chunk]], load: LoadSpec) -> float | None:
    """The share of its time that a request saves by following another arm, if that is clearly not chance.

    Log latency is fitted as a term for the period, one for the arm and one for not going first, so that neither
    a slow spell nor a slow arm can pass for a cache.
    """
    cells = [
        (period, arm, later, value)
        for arm, chunks in enumerate(samples.values())
        for period, later, value in _cells(chunks, load)
    ]
    if not cells:
        return None
    period, arm, later, log_ms = map(np.array, zip(*cells, strict=True))
    terms = np.column_stack([later, arm[:, None] == np.unique(arm)]).astype(np.float64)
    # Taking out each period's mean stands in for a column a period, of which a long run has thousands.
    _, period, sizes = np.unique(period, return_inverse=True, return_counts=True)
    table = np.column_stack([log_ms, terms])
    table -= np.column_stack([np.bincount(period, column) / sizes for column in table.T])[period]
    arms = table[:, 2:]
    effects, _, rank, _ = np.linalg.lstsq(arms, table[:, :2], rcond=1e-9)
    time, turn = (table[:, :2] - arms @ effects).T
    freedom, spread = len(cells) - len(sizes) - rank - 1, float(turn @ turn)
    if freedom < 1 or spread < 1e-9:
        return None
    effect = float(turn @ time) / spread
    error = math.sqrt(float(np.sum((time - effect * turn) ** 2)) / freedom / spread)
    saving = 1 - math.exp(effect)
    large = saving > SMALLEST_SAVING and saving * math.exp(log_ms[~later].mean()) > SMALLEST_SAVING_MS
    return saving if large and stdtr(freedom, effect / max(error, 1e-12)) < CERTAINTY else None


def _cells(chunks: Sequence[Chunk], load: LoadSpec) -> Iterator[tuple[int, bool, float]]:
    """The mean log latency of an arm's first turns and of its later turns, in each period."""
    periods = MIRROR_PERIODS if load.interleave == "mirror" else 1
    for chunk in chunks:
        period = np.minimum(chunk.at / max(chunk.seconds, 1e-9) * periods, periods - 1).astype(np.int8)
        for number in range(periods):
            for later in (False, True):
                times = chunk.elapsed_ms[(period == number) & ((chunk.turn > 0) == later) & (chunk.failure == 0)]
                if len(times) >= FEWEST_IN_A_CELL:
                    yield chunk.block * periods + number, later, float(np.log(np.maximum(times, 0.01)).mean())
