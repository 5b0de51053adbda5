"""Reads from the samples whether an arm's queue had settled."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evaluations.core.samples import Chunk

NOISE_MS = 5.0
"""A rise smaller than this is not a queue worth a word."""
FEWEST_PER_PART = 8


def _profile(chunks: Sequence[Chunk], parts: int) -> NDArray[np.float64] | None:
    """The median time in each successive part of a block, pooled over the blocks."""
    pieces = [np.array_split(chunk.elapsed_ms, parts) for chunk in chunks if len(chunk) >= parts]
    pooled = [np.concatenate(part) for part in zip(*pieces, strict=True)]
    if not pooled or len(pooled[-1]) < FEWEST_PER_PART:
        return None
    return np.array([np.median(part) for part in pooled], dtype=np.float64)


def still_climbing(chunks: Sequence[Chunk]) -> bool:
    """Blocks end slower than they start. Quick to fire, since the only price is a longer block."""
    thirds = _profile(chunks, 3)
    return thirds is not None and bool(thirds[2] > 1.25 * thirds[0] + NOISE_MS)


def never_settled(chunks: Sequence[Chunk]) -> bool:
    """Latency at least doubled over the longest blocks, rising in every fifth of them.

    Slow to fire, since it rules an arm out: a stall or a step is not a steady rise.
    """
    longest = max(chunk.seconds for chunk in chunks)
    fifths = _profile([chunk for chunk in chunks if chunk.seconds > 0.6 * longest], 5)
    if fifths is None:
        return False
    rise = fifths[-1] - fifths[0]
    return bool(rise > fifths[0] + 4 * NOISE_MS and np.diff(fifths).min() > rise / 16)
