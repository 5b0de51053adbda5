"""A traffic log as columns, so that a million requests stay small."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Traffic:
    texts: list[str]
    """Each distinct pair of query text and class, once."""
    classes: list[str]
    """The class of each of `texts`, or "" where the log gives none."""
    requests: NDArray[np.int32]
    """An index into `texts` for each request, in order of arrival."""
    times: NDArray[np.float64] | None = None
    """Seconds since 1970 UTC for each request, rising; None if the log has no timestamps."""
    resolution: float = 0.0
    """The step of the log's clock in seconds: 86400 for dates only, 3600, 60, 1, or 0 for anything finer."""
    notes: list[str] = field(default_factory=list)
    """What a reader should be told about the file, none of it an error."""
