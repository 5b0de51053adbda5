"""Compare a file's labels with each other and with a judged set's.

A query, a document and a rater are known by their hash, so that a million take megabytes and not hundreds.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluations.core import judged
from evaluations.models import ImportBatch, JudgedSet, Query
from evaluations.services.labels import BATCH
from evaluations.services.sources import labels_of

_ROW = np.dtype([("pair", np.int64), ("grade", np.float64), ("batch", np.int64)])


class _Latest(NamedTuple):
    pairs: NDArray[np.int64]
    """Sorted and distinct."""
    grades: NDArray[np.float64]

    @classmethod
    def of(cls, rows: NDArray[np.void]) -> "_Latest":
        pairs, places = np.unique(rows["pair"][::-1], return_index=True)
        return cls(pairs, rows["grade"][::-1][places])


@dataclass(frozen=True)
class LabelChanges:
    duplicates: int = 0
    """Rows that repeat what the same rater has already said of the pair."""
    conflicts: int = 0
    """Pairs to which one rater gives different grades."""
    new: int = 0
    changed: int = 0
    known: int = 0
    twin: ImportBatch | None = None
    """A batch that says just the same, in whatever order or layout."""

    @property
    def adds(self) -> bool:
        return not self.twin and bool(self.new or self.changed)


def compare_labels(
    judged_set: JudgedSet | None, labels: Sequence[judged.Label], queries: Mapping[str, Query], source: str, rater: str
) -> LabelChanges:
    if not labels:
        return LabelChanges()
    ids = {key: row.pk or key for key, row in queries.items()}
    rows = _array((ids[key], doc_id, who or rater, grade, 0) for key, doc_id, grade, _, who in labels)
    given = _Latest.of(rows)
    duplicates, conflicts = _repeats(rows) if len(given.pairs) < len(rows) else (0, 0)
    if judged_set is None:
        return LabelChanges(duplicates, conflicts, len(given.pairs))
    batches = list(judged_set.batches.filter(hidden=False, source=source).order_by("set_aside", "-pk"))
    stored = labels_of(judged_set).filter(batch__in=batches) if batches else labels_of(judged_set).none()
    rows = _array(stored.order_by("pk").values_list("query", "doc_id", "rater", "grade", "batch").iterator(BATCH))
    twin = next((batch for batch in batches if _says(rows[rows["batch"] == batch.pk], given)), None)
    rows = rows[np.isin(rows["batch"], [batch.pk for batch in batches if not batch.set_aside])]
    # An experiment's file comes first, as it does when grades are merged.
    later = np.isin(rows["batch"], [batch.pk for batch in batches if not batch.from_experiment])
    rows = rows[later.argsort(kind="stable")]
    held = _Latest.of(rows)
    del rows
    shared = np.isin(given.pairs, held.pairs, assume_unique=True)
    known = int((given.grades[shared] == held.grades[held.pairs.searchsorted(given.pairs[shared])]).sum())
    return LabelChanges(duplicates, conflicts, int((~shared).sum()), int(shared.sum()) - known, known, twin)


def _array(rows: Iterable[tuple[int | str, str, str, float | None, int | None]]) -> NDArray[np.void]:
    return np.fromiter(((hash(row[:3]), row[3], row[4]) for row in rows), _ROW)


def _repeats(rows: NDArray[np.void]) -> tuple[int, int]:
    order = np.lexsort((rows["grade"], rows["pair"]))
    pairs, grades = rows["pair"][order], rows["grade"][order]
    same_pair, same_grade = pairs[1:] == pairs[:-1], grades[1:] == grades[:-1]
    return int((same_pair & same_grade).sum()), len(np.unique(pairs[1:][same_pair & ~same_grade]))


def _says(rows: NDArray[np.void], given: _Latest) -> bool:
    return len(rows) >= len(given.pairs) and all(map(np.array_equal, _Latest.of(rows), given))
