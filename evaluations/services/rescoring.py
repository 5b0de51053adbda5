"""Score a run's stored rankings on today's labels. No arm is called, and the run's own report stays as it is."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from django.utils import timezone

from evaluations.core import judged
from evaluations.core.build import build_report
from evaluations.core.errors import InputError
from evaluations.core.facts import RunFacts
from evaluations.core.query_scores import QueryScores
from evaluations.core.report import Report, Rescore
from evaluations.models import JudgedSet, Run, StoredReport
from evaluations.models.packing import pack
from evaluations.services.labels import active_queries, read_merged
from evaluations.services.reports import frozen_facts, measure


def live_queries(judged_set: JudgedSet, frozen: Sequence[judged.Query]) -> dict[str, int]:
    """The primary key, by key, of each of a run's queries that the set still has with the same text and filters."""
    now = {query.key: query for query in active_queries(judged_set)}
    # A query that the run knew only by its id may have been given a text since.
    return {
        each.key: row.pk
        for each in frozen
        if (row := now.get(each.key)) and (not each.text or (each.text, each.filters) == (row.text, row.filters))
    }


def on_todays_labels(run: Run, frozen: RunFacts) -> RunFacts:
    judged_set = run.experiment.judged_set
    keys, merged = live_queries(judged_set, frozen.queries), read_merged(judged_set, run.spec.judged_set.without)
    return replace(
        frozen, grades={key: its for key, its in merged.grades.items() if key in keys}, inferred=merged.inferred
    )


def left_out(run: Run, report: Report) -> list[str]:
    return report.rescore.without if report.rescore else list(run.spec.judged_set.without)


def rescore(run: Run, by: str, without: Collection[str] = ()) -> StoredReport:
    """`without` leaves out "model" or "clicks" labels. If nothing has changed, the last such rescore is given again."""
    if run.status != Run.Status.FINISHED or "quality" not in run.spec.jobs:
        raise InputError("Only a finished run that measured relevance can be rescored.")
    began, judged_set, frozen = timezone.now(), run.experiment.judged_set, frozen_facts(run)
    merged = read_merged(judged_set, without)
    keys = set(live_queries(judged_set, frozen.queries))
    # A query that the arms were never asked must not score 0 now that it has labels.
    for row in run.answers.filter(arm__in=[arm.name for arm in run.spec.live_arms], stopped=False).iterator(1):
        answers = row.read()
        keys &= answers.rankings.keys() | answers.failures.keys()
    grades = {key: merged.grades[key] for key in merged.grades if key in keys}
    inferred = {key: merged.inferred[key] for key in merged.inferred if key in keys}
    if not grades:
        raise InputError("That would leave none of this run's queries with a label, so there is nothing to score.")

    labels = pack({"grades": grades, "inferred": inferred, "without": sorted(without)})
    latest = run.reports.exclude(labels=None).defer("document", "query_scores").last()
    if latest and bytes(latest.labels or b"") == labels:
        run.reports.filter(pk=latest.pk).update(checked_at=began)
        return latest
    facts = measure(run, replace(frozen, grades=grades, inferred=inferred), Run.Status.FINISHED)
    report = build_report(facts)
    was, now = (
        {(key, doc): grade for key, its in each.items() for doc, grade in its.items()}
        for each in (frozen.grades, grades)
    )
    report.rescore = Rescore(
        at=began,
        by=by,
        without=sorted(without),
        added=len(now.keys() - was.keys()),
        changed=sum(now[pair] != was[pair] for pair in now.keys() & was.keys()),
        removed=len(was.keys() - now.keys()),
    )
    document, scores = report.model_dump_json(), pack(QueryScores.of(facts))
    return run.reports.create(document=document, query_scores=scores, labels=labels, checked_at=began)
