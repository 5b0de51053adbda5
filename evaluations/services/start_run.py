"""Freeze an experiment into a run, and queue its first job."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models.functions import Now

from evaluations.core.quality import Answers
from evaluations.core.spec import ExperimentSpec
from evaluations.core.workload import build_workload
from evaluations.load.plan import Plan, plan_load
from evaluations.models import ArmAnswers, Experiment, Job, Run
from evaluations.models.packing import pack, unpack
from evaluations.services.dispatch import send_queued
from evaluations.services.judged_sets import read_grades, read_queries
from evaluations.services.secrets import read_secrets


def plan_of(experiment: Experiment, spec: ExperimentSpec) -> Plan | None:
    """The load that a run would send."""
    if not spec.sends_load:
        return None
    queries = list(read_queries(experiment.judged_set).values())
    log = experiment.traffic_log.read() if experiment.traffic_log else None
    return plan_load(build_workload(queries, log).traffic, spec.load, len(spec.live_arms))


def start_run(experiment: Experiment, user: User | None = None, private_queue: str = "") -> Run:
    spec = experiment.read_spec()
    read_secrets(experiment.project.slug, spec.live_arms)
    plan = plan_of(experiment, spec)
    queries = read_queries(experiment.judged_set)
    grades = read_grades(experiment.judged_set, queries)
    frozen = pack({"queries": list(queries.values()), "grades": grades, "notes": experiment.judged_set.notes})
    files = {arm.name: pack(Answers(unpack(arm.rankings))) for arm in experiment.arms() if arm.rankings is not None}

    jobs = [Job(kind=Job.Kind.QUALITY)] if "quality" in spec.jobs else []
    if plan:
        jobs.append(Job(kind=Job.Kind.LATENCY, total=plan.requests, planned_seconds=plan.seconds))
    with transaction.atomic():
        # A second click on the button must not send the load a second time.
        Experiment.objects.select_for_update().get(pk=experiment.pk)
        if user and (under_way := experiment.runs.filter(status__in=Run.ACTIVE).first()):
            return under_way
        run = experiment.runs.create(
            frozen_spec=spec.model_dump_json(),
            frozen_judged_set=frozen,
            traffic_log_id=experiment.traffic_log_id,
            private_queue=private_queue,
            attended_at=Now() if private_queue else None,
            started_by=user,
        )
        ArmAnswers.objects.bulk_create(ArmAnswers(run=run, arm=name, data=data) for name, data in files.items())
        for job in jobs:
            job.run, job.status = run, Job.Status.QUEUED if job is jobs[0] else Job.Status.WAITING
        Job.objects.bulk_create(jobs)
        transaction.on_commit(send_queued)
    return run
