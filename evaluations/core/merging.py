"""The rule that turns every source's labels for a pair into the one grade that counts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from evaluations.core.judged import Grades

TIERS = ("adjudicated", "authoritative", "person", "import", "clicks", "model")
"""The first that has a grade for a pair decides it. An authoritative import is one that a manager has made so."""
MADE_BY_PEOPLE = TIERS[:4]
RULE = (
    "An adjudicated grade counts first, then an authoritative import's, then those of people here, then other imports, "
    "then clicks, then a model's. Within the first of these that has a grade, each rater's latest counts, and the "
    "median is taken."
)


class Voice(NamedTuple):
    """One rater's latest grade for a pair."""

    query_key: str
    doc_id: str
    grade: float
    tier: str
    rater: str


@dataclass
class Merged:
    grades: Grades = field(default_factory=dict)
    inferred: dict[str, dict[str, str]] = field(default_factory=dict)
    """By query key and document, "model" or "clicks" for each grade that no person gave."""


def merge_voices(voices: Iterable[Voice]) -> Merged:
    standing = {tier: place for place, tier in enumerate(TIERS)}
    deciding: dict[tuple[str, str], tuple[int, list[float]]] = {}
    for query_key, doc_id, grade, tier, _ in voices:
        held = deciding.get((query_key, doc_id))
        if held is None or standing[tier] < held[0]:
            deciding[query_key, doc_id] = standing[tier], [grade]
        elif standing[tier] == held[0]:
            held[1].append(grade)
    merged = Merged()
    for (query_key, doc_id), (place, grades) in deciding.items():
        merged.grades.setdefault(query_key, {})[doc_id] = grades[0] if len(grades) == 1 else median(grades)
        if TIERS[place] not in MADE_BY_PEOPLE:
            merged.inferred.setdefault(query_key, {})[doc_id] = TIERS[place]
    return merged
