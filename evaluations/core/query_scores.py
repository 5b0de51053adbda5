"""The per-query scores behind a report."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from evaluations.core.facts import RunFacts


class Cell(NamedTuple):
    score: float | None
    delta: float | None
    failure: str | None


@dataclass(frozen=True)
class QueryScores:
    keys: list[str]
    texts: list[str]
    classes: list[str]
    scores: dict[str, dict[str, list[float]]]
    """By arm and measure, in the order of `keys`. An arm whose relevance is unknown has no measures."""
    failures: dict[str, dict[str, str]]
    """By arm and query key."""

    @classmethod
    def of(cls, facts: RunFacts) -> Self:
        return cls(
            keys=[query.key for query in facts.scored_queries],
            texts=[query.text for query in facts.scored_queries],
            classes=[query.query_class for query in facts.scored_queries],
            scores={
                arm: {measure: values.tolist() for measure, values in scored.values.items()}
                for arm, scored in facts.quality.items()
            },
            failures={arm: scored.failures for arm, scored in facts.quality.items()},
        )

    def cell(self, index: int, arm: str, baseline: str, measure: str) -> Cell:
        own, base = (self.scores.get(name, {}).get(measure) for name in (arm, baseline))
        return Cell(
            score=own[index] if own else None,
            delta=own[index] - base[index] if own and base and arm != baseline else None,
            failure=self.failures.get(arm, {}).get(self.keys[index]),
        )
