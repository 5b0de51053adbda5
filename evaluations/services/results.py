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
    moved_up: int = 0
    """Places gained on the baseline's ranking, or lost if below 0."""
    is_new: bool = False
    """The baseline did not return it at all."""


@dataclass(frozen=True)
class Results:
    hits: dict[str, list[Hit]]
    missed: list[Hit]
    """Relevant documents that no arm has among the hits shown, best first."""
    shown: int


def results_of(run: Run, query_key: str, baseline: str | None = None, objective: str | None = None) -> Results:
    spec, grades = run.spec, frozen_facts(run, with_log=False).grades[query_key]
    objective = objective or spec.objective
    cutoff = parse_measure(objective).cutoff if objective in spec.measures else None
    shown = min(max(cutoff or 0, FEWEST_SHOWN), MOST_SHOWN)
    rankings, titles, failed = {}, {}, set()
    for row in run.answers.iterator(1):
        answers = row.read()
        rankings[row.arm] = answers.rankings.get(query_key, [])
        titles.update(answers.titles)
        if query_key not in answers.rankings:
            failed.add(row.arm)
    baseline = baseline or spec.baseline_name
    # A baseline that gave no answer has no ranks to move from.
    comparable = baseline in rankings and baseline not in failed
    was = {doc: rank for rank, doc in reversed(list(enumerate(rankings.get(baseline, []))))}

    def hit(arm: str, rank: int, doc: str) -> Hit:
        found = Hit(doc, titles.get(doc, ""), grades.get(doc), doc in rankings[arm][:rank])
        if found.repeated or arm == baseline or not comparable:
            return found
        return found._replace(moved_up=was.get(doc, rank) - rank, is_new=doc not in was)

    hits = {arm: [hit(arm, rank, doc) for rank, doc in enumerate(ids[:shown])] for arm, ids in rankings.items()}
    seen = {each.doc_id for of_arm in hits.values() for each in of_arm}
    missed = [doc for doc, grade in grades.items() if grade >= spec.relevant_from and doc not in seen]
    missed.sort(key=lambda doc: -grades[doc])
    return Results(hits, [Hit(doc, titles.get(doc, ""), grades[doc]) for doc in missed], shown)
