"""Scores two arms, of one run or of two, on the queries that they share and on one set of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evaluations.core.changes import Overlap, Paired
from evaluations.core.facts import RunFacts
from evaluations.core.judged import Query
from evaluations.core.measures import parse_measure, score_rankings
from evaluations.core.paired import Floats
from evaluations.core.quality import Answers
from evaluations.core.unjudged import DEEPEST, USUAL_DEPTH, filled_gaps

Ranked = list[list[str]]


@dataclass(frozen=True)
class Side:
    """One arm of one run."""

    facts: RunFacts
    arm: str
    answers: Answers

    @cached_property
    def is_live(self) -> bool:
        return any(arm.name == self.arm for arm in self.facts.spec.live_arms)

    @cached_property
    def _by_key(self) -> dict[str, Query]:
        return {query.key: query for query in self.facts.queries}

    @cached_property
    def _by_text(self) -> dict[tuple[str, str], Query]:
        return {(query.text, query.filters): query for query in self.facts.queries if query.text}

    def find(self, query: Query) -> Query | None:
        """The query with the same text and filters, whatever its id. The id serves only where a text is missing."""
        namesake = self._by_key.get(query.key)
        same_text = namesake and (namesake.text == query.text or not namesake.text or not query.text)
        if namesake and same_text and namesake.filters == query.filters:
            return namesake
        return self._by_text.get((query.text, query.filters))

    def ranking(self, query: Query) -> list[str] | None:
        """None if the request failed or was never sent. A query that a ranking file leaves out has no hits."""
        if self.answers.stopped:
            return None
        return self.answers.rankings.get(query.key, None if self.is_live else [])

    def own_values(self, name: str) -> dict[str, float]:
        return self.facts.column_files.get(name, {}).get(self.arm) or self.answers.columns.get(name, {})


def judged_depth(measure: str, facts: RunFacts) -> int:
    cutoff = parse_measure(measure).cutoff if measure in facts.spec.measures else None
    return min(cutoff or USUAL_DEPTH, DEEPEST)


def pair(before: Side, after: Side, facts: RunFacts, objective: str) -> Paired:
    """`facts` give the labels, the classes and the conventions. Their keys are the keys of the result."""
    sides, labelled = (before, after), facts.scored_queries
    found = [(query, one, two) for query in labelled if (one := before.find(query)) and (two := after.find(query))]
    shared = [each for each in found if before.ranking(each[1]) is not None and after.ranking(each[2]) is not None]
    depths = {side.facts.spec.depth for side in sides if side.is_live}
    cut = min(depths) if len(depths) > 1 else None
    old, new = ([(side.ranking(each[n]) or [])[:cut] for each in shared] for n, side in enumerate(sides, start=1))
    grades, depth = [facts.grades[query.key] for query, *_ in shared], judged_depth(objective, facts)

    def columns(place: int, ranked: Ranked) -> dict[str, list[float | None]]:
        scores = {name: values.tolist() for name, values in _scores(grades, ranked, facts).items()}
        own = {each.name: sides[place].own_values(each.name) for each in facts.spec.columns}
        return scores | {name: [values.get(each[place + 1].key) for each in shared] for name, values in own.items()}

    gaps = [
        [sum(doc not in known for doc in ids[:depth]) for known, ids in zip(grades, ranked, strict=True)]
        for ranked in (old, new)
    ]
    return Paired(
        keys=[query.key for query, *_ in shared],
        titles=[query.text or query.key for query, *_ in shared],
        classes=[query.query_class for query, *_ in shared],
        before=columns(0, old),
        after=columns(1, new),
        best_change=_best_change(grades, old, new, facts, depth) if any(map(any, gaps)) else {},
        unjudged=gaps[1],
        unjudged_shares=(_share(gaps[0], old, depth), _share(gaps[1], new, depth)),
        overlap=Overlap(
            labelled=len(labelled),
            shared=len(shared),
            not_in_both=len(labelled) - len(found),
            unanswered=len(found) - len(shared),
            unlabelled=len(facts.queries) - len(labelled),
            dropped=max(_unmatched(side, facts.queries) for side in sides),
            by_id=sum(not one.text or not two.text for _, one, two in shared),
            depth=cut,
        ),
    )


def _unmatched(side: Side, queries: Sequence[Query]) -> int:
    return len(side.facts.queries) - len({found.key for query in queries if (found := side.find(query))})


def _share(gaps: list[int], ranked: Ranked, depth: int) -> float | None:
    hits = sum(min(len(ids), depth) for ids in ranked)
    return sum(gaps) / hits if hits else None


def _scores(grades: list[dict[str, float]], ranked: Ranked, facts: RunFacts) -> dict[str, Floats]:
    spec = facts.spec
    return score_rankings(grades, ranked, spec.measures, relevant_from=spec.relevant_from, gain=spec.gain).values


def _best_change(
    grades: list[dict[str, float]], old: Ranked, new: Ranked, facts: RunFacts, depth: int
) -> dict[str, list[float]]:
    top = max(facts.spec.relevant_from, *(max(known.values()) for known in grades))
    filled = [filled_gaps(known, its, theirs, depth, top) for known, its, theirs in zip(grades, new, old, strict=True)]
    scenarios = [[known | gaps[way] for known, gaps in zip(grades, filled, strict=True)] for way in range(3)]
    scenarios.append(grades)
    scored = [(_scores(each, new, facts), _scores(each, old, facts)) for each in scenarios]
    return {name: np.max([its[name] - was[name] for its, was in scored], axis=0).tolist() for name in scored[0][0]}
