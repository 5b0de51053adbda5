"""Carry out one job of a run, in a worker."""

import logging
import threading
from collections.abc import Sequence

from django.db import transaction

from evaluations.core.errors import InputError
from evaluations.core.samples import Chunk
from evaluations.core.spec import ArmSpec
from evaluations.engines.client import ArmClient
from evaluations.engines.collect import collect_answers
from evaluations.engines.control import Control, Stopped
from evaluations.load.plan import plan_load
from evaluations.load.rounds import measure_latency
from evaluations.models import ArmAnswers, Job, Run, SampleChunk
from evaluations.models.packing import pack
from evaluations.services.dispatch import send_queued
from evaluations.services.end_run import end_run
from evaluations.services.leases import claim, kept_alive, release
from evaluations.services.reports import frozen_facts
from evaluations.services.secrets import read_secrets

logger = logging.getLogger(__name__)

shutting_down = threading.Event()
"""Set when the worker is told to stop, which must not wait for an hour of load."""


def run_job(job_id: int) -> None:
    job = Job.objects.select_related("run").filter(pk=job_id, status=Job.Status.QUEUED).first()
    if job is None or shutting_down.is_set() or not claim(job):
        return
    control = Control(total=job.total, shutdown=shutting_down)
    try:
        with kept_alive(job, control):
            (_collect if job.kind == Job.Kind.QUALITY else _measure)(job.run, control)
            _hand_on(job)
    except Stopped:
        why = "was shut down" if shutting_down.is_set() else "lost its hold on the targets"
        end_run(job.run, Run.Status.INTERRUPTED, f"The worker {why} during the {job.kind} job.")
    except InputError as error:
        end_run(job.run, Run.Status.FAILED, str(error))
    except Exception as error:
        logger.exception("The %s failed", job)
        end_run(job.run, Run.Status.FAILED, f"The {job.kind} job hit a {type(error).__name__}. See the worker's log.")
    finally:
        release(job)
    send_queued()


def _clients(run: Run, arms: Sequence[ArmSpec]) -> list[ArmClient]:
    project = run.experiment.project.slug
    return [ArmClient(arm, read_secrets(project, [arm]), run.spec.depth, run.spec.load.timeout_ms) for arm in arms]


def _collect(run: Run, control: Control) -> None:
    queries = frozen_facts(run).scored_queries
    answers = collect_answers(_clients(run, run.spec.live_arms), queries, control)
    ArmAnswers.objects.bulk_create(
        ArmAnswers(run=run, arm=name, stopped=each.stopped, data=pack(each)) for name, each in answers.items()
    )


def _measure(run: Run, control: Control) -> None:
    # An arm that could not answer one query at a time is spared the load.
    stopped = set(run.answers.filter(stopped=True).values_list("arm", flat=True))
    clients = _clients(run, [arm for arm in run.spec.live_arms if arm.name not in stopped])
    if not clients:
        return
    traffic = frozen_facts(run).workload.traffic

    def keep(chunks: list[Chunk]) -> None:
        SampleChunk.objects.bulk_create(
            SampleChunk(run=run, arm=chunk.arm, block=chunk.block, data=chunk.to_bytes()) for chunk in chunks
        )

    measure_latency(clients, plan_load(traffic, run.spec.load, len(clients)), traffic.texts, control, keep)


def _hand_on(job: Job) -> None:
    following = job.run.jobs.filter(pk__gt=job.pk).first()
    if following is None:
        end_run(job.run, Run.Status.FINISHED)
        return
    with transaction.atomic():
        if Run.objects.select_for_update().filter(pk=job.run_id, status__in=Run.ACTIVE).values("pk").first():
            Job.objects.filter(pk=job.pk).update(status=Job.Status.FINISHED)
            Job.objects.filter(pk=following.pk).update(status=Job.Status.QUEUED)
            job.leases.all().delete()
