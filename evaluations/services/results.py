"""What each arm returned for one query, with the grades that the run froze."""

from dataclasses import dataclass
from typing import NamedTuple

from evaluations.core.measures import parse_measure
from evaluations.models import Run
from evaluations.services.reports import frozen_facts

FEWEST_SHOWN, MOST_SHOWN = 10, 50


class Hit(NamedTuple):
    doc_id: str
    title: str
    grade: float | None
    repeated: bool = False


@dataclass(frozen=True)
class Results:
    hits: dict[str, list[Hit]]
    missed: list[Hit]
    """Relevant documents that no arm has among the hits shown, best first."""
    shown: int


def results_of(run: Run, query_key: str) -> Results:
    grades = frozen_facts(run, with_log=False).grades[query_key]
    shown = min(max(parse_measure(run.spec.objective).cutoff or 0, FEWEST_SHOWN), MOST_SHOWN)
    rankings, titles = {}, {}
    for row in run.answers.iterator(1):
        answers = row.read()
        rankings[row.arm] = answers.rankings.get(query_key, [])[:shown]
        titles.update(answers.titles)
    hits = {
        arm: [Hit(doc, titles.get(doc, ""), grades.get(doc), doc in ids[:rank]) for rank, doc in enumerate(ids)]
        for arm, ids in rankings.items()
    }
    seen = {doc for ids in rankings.values() for doc in ids}
    missed = [doc for doc, grade in grades.items() if grade >= run.spec.relevant_from and doc not in seen]
    missed.sort(key=lambda doc: -grades[doc])
    return Results(hits, [Hit(doc, titles.get(doc, ""), grades[doc]) for doc in missed], shown)
