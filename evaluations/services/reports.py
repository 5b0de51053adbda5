"""Read a run's facts and its report."""

from dataclasses import replace
from typing import Any, cast

import orjson
from django.db.models import QuerySet

from evaluations.core.build import build_report
from evaluations.core.facts import RunFacts
from evaluations.core.judged import Query
from evaluations.core.quality import score_answers
from evaluations.core.query_scores import QueryScores
from evaluations.core.report import Notice, Report, Status
from evaluations.core.samples import Chunk, merge_shards
from evaluations.core.verdict import UNFINISHED
from evaluations.models import Job, Run, SampleChunk, StoredReport
from evaluations.models.packing import unpack


def frozen_facts(run: Run, with_log: bool = True) -> RunFacts:
    """What was fixed when the run started, without anything it measured."""
    frozen = unpack(run.frozen_judged_set)
    return RunFacts(
        spec=run.spec,
        queries=[Query(*values) for values in frozen["queries"]],
        grades=frozen["grades"],
        log=run.traffic_log.read() if with_log and run.traffic_log else None,
        notes=frozen["notes"],
        run=run.pk,
        status=cast(Status, run.status),
    )


def measured_facts(run: Run, status: Run.Status) -> RunFacts:
    facts = frozen_facts(run)
    quality = {
        row.arm: score_answers(row.read(), facts.queries, facts.grades, facts.spec) for row in run.answers.iterator(1)
    }
    samples, sweep = (_samples(run, kind, status) for kind in (Job.Kind.LATENCY, Job.Kind.CAPACITY))
    return replace(facts, quality=quality, samples=samples, sweep=sweep, status=cast(Status, status.value))


def _samples(run: Run, kind: Job.Kind, status: Run.Status) -> dict[str, list[Chunk]]:
    jobs = run.jobs.filter(kind=kind)
    # Load that was cut short reached the arms unequally. Its samples are kept, but give no figures.
    if status != Run.Status.FINISHED and jobs.exclude(status=Job.Status.FINISHED).exists():
        return {}
    samples: dict[str, list[Chunk]] = {}
    for chunk in merged_chunks(SampleChunk.objects.filter(job__in=jobs)):
        samples.setdefault(chunk.arm, []).append(chunk)
    return samples


def merged_chunks(rows: QuerySet[SampleChunk]) -> list[Chunk]:
    shards: dict[tuple[str, int], list[Chunk]] = {}
    for row in rows.iterator(1):
        shards.setdefault((row.arm, row.block), []).append(row.read())
    return [merge_shards(shards.pop(key)) for key in list(shards)]


def _facts_so_far(run: Run) -> RunFacts:
    """For a run with no stored report: one that is stopped a moment before its report is made, or is under way."""
    cut_short = run.status in (Run.Status.CANCELLED, Run.Status.INTERRUPTED)
    return measured_facts(run, Run.Status(run.status)) if cut_short else frozen_facts(run)


def report_of(run: Run) -> Report:
    stored = run.reports.defer("query_scores").first()
    report = stored.read() if stored else build_report(_facts_so_far(run))
    if run.problem:
        report.warnings.insert(0, Notice(code=f"run_{run.status}", message=run.problem))
    return report


def query_scores_of(run: Run) -> QueryScores:
    stored = run.reports.defer("document").first()
    return stored.read_scores() if stored else QueryScores.of(_facts_so_far(run))


def with_verdicts(runs: QuerySet[Run]) -> list[tuple[Run, dict[str, Any]]]:
    """For lists, which need only the top of each report."""
    listed = list(runs.defer("frozen_judged_set", "frozen_spec").select_related("started_by"))
    stored = dict(StoredReport.objects.filter(run__in=listed).order_by("-id").values_list("run", "document"))
    return [
        (run, orjson.loads(stored[run.pk]) if run.pk in stored else {"verdict": UNFINISHED[run.status]})
        for run in listed
    ]
