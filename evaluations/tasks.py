"""Celery's entry points."""

from celery.signals import worker_shutting_down

from evaluations.services import run_job as jobs
from evaluations.services.judge_slice import judge_slice
from evaluations.services.lookup import send_due_lookups
from evaluations.services.pooling import reorder_pools
from evaluations.services.run_lookup import run_lookup
from evaluations.services.sweep import sweep
from jointdash.celery import app


@app.task(name="run_job")
def run_job(job_id: int) -> None:
    jobs.run_job(job_id)


@app.task(name="judge_slice")
def judge(job_id: int) -> None:
    judge_slice(job_id)


@app.task(name="sweep")
def sweep_runs() -> None:
    sweep()
    send_due_lookups()
    reorder_pools()


@app.task(name="look_up_documents")
def look_up_documents(lookup_id: int) -> None:
    run_lookup(lookup_id, jobs.shutting_down)


@worker_shutting_down.connect
def stop_jobs(**_: object) -> None:
    jobs.shutting_down.set()
