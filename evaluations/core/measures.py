"""Relevance measures for each query, by trec_eval's conventions.

A hit with no label keeps its place and earns nothing, and so does the repeat of an id.
A query with no hits, or with no relevant document, scores 0.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

DEFAULT_MEASURES = ("ndcg@10", "rr@10", "ap", "p@10", "r@10", "r@100", "judged@10")
MAX_CUTOFF = 1_000_000

Gain = Literal["linear", "exponential"]
Floats = NDArray[np.float64]

_LABELS = {"ndcg": "nDCG", "rr": "RR", "ap": "AP", "p": "P", "r": "R", "judged": "Judged"}
_ALIASES = {"mrr": "rr", "map": "ap", "precision": "p", "recall": "r"}
_NEED_CUTOFF = {"p", "r", "judged"}


class Measure(NamedTuple):
    kind: str
    cutoff: int | None

    @property
    def name(self) -> str:
        return self.kind + self._suffix

    @property
    def label(self) -> str:
        return _LABELS[self.kind] + self._suffix

    @property
    def _suffix(self) -> str:
        return "" if self.cutoff is None else f"@{self.cutoff}"


@dataclass(frozen=True)
class Scores:
    values: dict[str, Floats]
    """A measure's canonical name to its value for each query."""
    repeated_ids: int
    """Hits whose id had already appeared in the same ranking."""


def parse_measure(name: str) -> Measure:
    """Read a name such as "nDCG@10" or "MAP", or raise ValueError."""
    kind, at, cutoff = (part.strip() for part in name.lower().partition("@"))
    kind = _ALIASES.get(kind, kind)
    if kind not in _LABELS:
        raise ValueError(
            f"{name!r} is not a measure. Use ndcg, rr or ap, each with or without a cut-off as in ndcg@10, "
            "or p@k, r@k or judged@k."
        )
    if not at:
        if kind in _NEED_CUTOFF:
            raise ValueError(f"{name!r} needs a cut-off, as in {kind}@10.")
        return Measure(kind, None)
    if not re.fullmatch(r"[0-9]{1,9}", cutoff) or not 1 <= int(cutoff) <= MAX_CUTOFF:
        raise ValueError(f"The cut-off in {name!r} must be a whole number from 1 to {MAX_CUTOFF:,}, as in {kind}@10.")
    return Measure(kind, int(cutoff))


def score_rankings(
    grades: Sequence[Mapping[str, float]],
    rankings: Sequence[Sequence[str]],
    measures: Sequence[str],
    *,
    relevant_from: float = 1,
    gain: Gain = "linear",
) -> Scores:
    """Score each ranking against the grades at the same index.

    `relevant_from` is the lowest grade that RR, AP, P and R count as relevant. `gain` applies to nDCG alone.
    """
    if len(grades) != len(rankings):
        raise ValueError(f"There are grades for {len(grades)} queries but rankings for {len(rankings)}.")
    if gain not in ("linear", "exponential"):
        raise ValueError(f"The gain must be linear or exponential, not {gain!r}.")
    if not math.isfinite(relevant_from):
        raise ValueError(f"The lowest relevant grade must be a number, not {relevant_from}.")
    parsed = [parse_measure(name) for name in measures]
    graded = _grade(grades, rankings, relevant_from, gain)
    values = {measure.name: _DEFINITIONS[measure.kind](graded, measure.cutoff or math.inf) for measure in parsed}
    return Scores(values, graded.repeated_ids)


@dataclass(frozen=True)
class _Places:
    """Chosen places in the rankings of all queries, ordered by query and then by rank."""

    queries: int
    query: NDArray[np.intp]
    rank: NDArray[np.intp]

    @classmethod
    def of_lengths(cls, lengths: NDArray[np.intp]) -> "_Places":
        query = np.repeat(np.arange(len(lengths)), lengths)
        starts = np.cumsum(lengths) - lengths
        return cls(len(lengths), query, np.arange(1, len(query) + 1) - starts[query])

    def where(self, chosen: NDArray[np.bool_]) -> "_Places":
        return _Places(self.queries, self.query[chosen], self.rank[chosen])

    def count_so_far(self) -> NDArray[np.intp]:
        """1 for each query's first place, 2 for its second, and so on."""
        return _Places.of_lengths(np.bincount(self.query, minlength=self.queries)).rank

    def total(self, k: float, values: Floats | float = 1.0) -> Floats:
        """Sum the values at ranks up to k, for each query."""
        return np.bincount(self.query, (self.rank <= k) * values, self.queries).astype(np.float64)


@dataclass(frozen=True)
class _Graded:
    hit_counts: NDArray[np.intp]
    judged: _Places
    gains: Floats
    """One for each place in `judged`."""
    relevant: _Places
    ideal: _Places
    ideal_gains: Floats
    relevant_counts: Floats
    """Of all the labels, returned or not."""
    repeated_ids: int


def _ndcg(graded: _Graded, k: float) -> Floats:
    """The sum of gain / log2(rank + 1) to rank k, over the same sum for all the query's labels, best first."""
    dcg = graded.judged.total(k, graded.gains / np.log2(graded.judged.rank + 1))
    return _ratio(dcg, graded.ideal.total(k, graded.ideal_gains / np.log2(graded.ideal.rank + 1)))


def _reciprocal_rank(graded: _Graded, k: float) -> Floats:
    """1 / the rank of the first relevant hit, if that is within k."""
    return graded.relevant.total(k, (graded.relevant.count_so_far() == 1) / graded.relevant.rank)


def _average_precision(graded: _Graded, k: float) -> Floats:
    """The sum of the precision at each relevant hit within k, over all the query's relevant documents."""
    precisions = graded.relevant.count_so_far() / graded.relevant.rank
    return _ratio(graded.relevant.total(k, precisions), graded.relevant_counts)


def _precision(graded: _Graded, k: float) -> Floats:
    """Relevant hits within k, over k, however few hits came back."""
    return graded.relevant.total(k) / k


def _recall(graded: _Graded, k: float) -> Floats:
    """Relevant hits within k, over all the query's relevant documents."""
    return _ratio(graded.relevant.total(k), graded.relevant_counts)


def _judged(graded: _Graded, k: float) -> Floats:
    """Hits within k whose id has a label of any grade, over the hits returned within k."""
    return _ratio(graded.judged.total(k), np.minimum(graded.hit_counts, float(k)))


_DEFINITIONS: dict[str, Callable[[_Graded, float], Floats]] = {
    "ndcg": _ndcg,
    "rr": _reciprocal_rank,
    "ap": _average_precision,
    "p": _precision,
    "r": _recall,
    "judged": _judged,
}


def _grade(
    grades: Sequence[Mapping[str, float]], rankings: Sequence[Sequence[str]], relevant_from: float, gain: Gain
) -> _Graded:
    hit_counts = np.fromiter(map(len, rankings), np.intp)
    hits = _Places.of_lengths(hit_counts)
    hit_grades, repeated = _look_up(grades, rankings, len(hits.rank))
    has_label = ~np.isnan(hit_grades)
    judged = hits.where(has_label)
    # A repeat stays judged, since more labelling would not change what it earns.
    earned = np.where(repeated[has_label], -np.inf, hit_grades[has_label])

    ideal = _Places.of_lengths(np.fromiter(map(len, grades), np.intp))
    best_first = chain.from_iterable(sorted(of_query.values(), reverse=True) for of_query in grades)
    ideal_grades = np.fromiter(best_first, np.float64, len(ideal.rank))
    if not np.isfinite(ideal_grades).all():
        raise ValueError("Every grade must be a finite number.")
    top = ideal.total(1, np.maximum(ideal_grades, 0))

    return _Graded(
        hit_counts=hit_counts,
        judged=judged,
        gains=_gains(earned, top[judged.query], gain),
        relevant=judged.where(earned >= relevant_from),
        ideal=ideal,
        ideal_gains=_gains(ideal_grades, top[ideal.query], gain),
        relevant_counts=ideal.where(ideal_grades >= relevant_from).total(math.inf),
        repeated_ids=int(repeated.sum()),
    )


def _look_up(
    grades: Sequence[Mapping[str, float]], rankings: Sequence[Sequence[str]], hits: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """Give each hit's grade, NaN where it has none, and whether its id is a repeat."""
    found: list[float] = []
    repeated = np.zeros(hits, np.bool_)
    for of_query, ranking in zip(grades, rankings, strict=True):
        if len(set(ranking)) < len(ranking):
            first: dict[str, int] = {}
            for place, doc_id in enumerate(ranking, len(found)):
                repeated[place] = first.setdefault(doc_id, place) != place
        found.extend(map(of_query.get, ranking, repeat(math.nan)))
    return np.fromiter(found, np.float64, hits), repeated


def _gains(grades: Floats, top: Floats, gain: Gain) -> Floats:
    """The grade, or 2^grade − 1; nothing for a negative grade."""
    positive = np.maximum(grades, 0)
    if gain == "linear":
        return positive
    # Dividing by 2^(the query's top grade) cancels out in nDCG, and keeps a large grade from overflowing.
    return np.exp2(positive - top) - np.exp2(-top)


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)
