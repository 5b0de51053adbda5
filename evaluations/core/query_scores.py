"""The per-query scores behind a report."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evaluations.core.facts import RunFacts
from evaluations.core.judged import ColumnValues
from evaluations.core.row import query_key

ENOUGH_COVERED = 0.5
"""An arm with values for less than this share of the best-covered arm's queries is left out of an own column."""


class Cell(NamedTuple):
    score: float | None
    delta: float | None
    failure: str | None


@dataclass(frozen=True)
class QueryScores:
    keys: list[str]
    texts: list[str]
    classes: list[str]
    scores: dict[str, dict[str, list[float | None]]]
    """By arm and column, in the order of `keys`. An arm whose relevance is unknown has no measures.

    Only a column of the team's own has gaps, and they are in the same places for every arm.
    """
    failures: dict[str, dict[str, str]]
    """By arm and query key."""
    paired: dict[str, Any] = field(default_factory=dict)
    """The gate's `Paired`, under the name of the baseline that it holds for, or under "" for a pinned run."""
    filters: list[str] = field(default_factory=list)
    """Empty where no query has any."""

    @classmethod
    def of(cls, facts: RunFacts) -> Self:
        filters = [query.filters for query in facts.scored_queries]
        scores = cls(
            filters=filters if any(filters) else [],
            keys=[query.key for query in facts.scored_queries],
            texts=[query.text for query in facts.scored_queries],
            classes=[query.query_class for query in facts.scored_queries],
            scores={
                arm: {measure: values.tolist() for measure, values in scored.values.items()}
                for arm, scored in facts.quality.items()
            },
            failures={arm: scored.failures for arm, scored in facts.quality.items()},
            paired={"" if facts.pinned else facts.spec.baseline_name: facts.paired.model_dump()}
            if facts.paired
            else {},
        )
        for own in facts.spec.columns:
            answered = {arm: scored.columns.get(own.name, {}) for arm, scored in facts.quality.items()}
            scores = scores.with_column(own.name, answered | facts.column_files.get(own.name, {}))
        return scores

    def with_column(self, name: str, values: ColumnValues) -> Self:
        """Add a column on the queries that all its arms have, since means of different queries do not compare."""
        covered = {arm: of_arm.keys() & self.keys for arm, of_arm in values.items()}
        fewest = max(1, ENOUGH_COVERED * max(map(len, covered.values()), default=0))
        arms = [arm for arm, keys in covered.items() if len(keys) >= fewest]
        shared = set.intersection(*(covered[arm] for arm in arms)) if arms else set()
        added = {
            arm: self.scores.get(arm, {}) | {name: [values[arm][key] if key in shared else None for key in self.keys]}
            for arm in (arms if shared else ())
        }
        return replace(self, scores=self.scores | added)

    def values(self, arm: str, name: str) -> NDArray[np.float64] | None:
        """A score for every query, NaN in the gaps; None if the arm has no such column."""
        listed = self.scores.get(arm, {}).get(name)
        return np.array(listed, dtype=np.float64) if listed else None

    def title(self, index: int) -> str:
        return query_key(self.texts[index], self.filters[index] if self.filters else "") or self.keys[index]

    def cell(self, index: int, arm: str, baseline: str, measure: str) -> Cell:
        own, base = (
            listed[index] if (listed := self.scores.get(name, {}).get(measure)) else None for name in (arm, baseline)
        )
        return Cell(
            score=own,
            delta=None if own is None or base is None or arm == baseline else own - base,
            failure=self.failures.get(arm, {}).get(self.keys[index]),
        )
