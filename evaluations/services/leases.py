"""Claim a job with all its targets, and keep the claim alive while it runs."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import Error, IntegrityError, connection, transaction
from django.db.models.functions import Now

from evaluations.engines.control import Control
from evaluations.engines.template import target
from evaluations.models import Job, Lease, Run

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 0.5


def lease_time() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


def claim(job: Job) -> bool:
    """True for exactly one caller, however often the message was delivered, and only while the targets are free."""
    targets = sorted({target(arm) for arm in job.run.spec.live_arms})
    queued = Job.objects.filter(pk=job.pk, status=Job.Status.QUEUED)
    try:
        with transaction.atomic():
            # The run's row is always locked before its jobs', so that ending and claiming cannot deadlock.
            active = Run.objects.filter(pk=job.run_id, status__in=Run.ACTIVE).update(status=Run.Status.RUNNING)
            if not active or not queued.update(status=Job.Status.RUNNING, started_at=Now(), heartbeat_at=Now()):
                return False
            Lease.objects.filter(target__in=targets, expires_at__lt=Now()).delete()
            Lease.objects.bulk_create(Lease(target=each, job=job, expires_at=Now() + lease_time()) for each in targets)
    except IntegrityError:
        held = Lease.objects.filter(target__in=targets).values_list("target", flat=True).first()
        queued.update(blocked_by=held or targets[0])
        return False
    return True


def release(job: Job) -> None:
    job.leases.all().delete()
    # Whoever was waiting for a target need not wait for the next round of reminders as well.
    Job.objects.filter(status=Job.Status.QUEUED).exclude(blocked_by="").update(sent_at=None)


@contextmanager
def kept_alive(job: Job, control: Control) -> Iterator[None]:
    """Renew the leases and publish progress from another thread, so that no write delays a send."""
    leases, finished = job.leases.count(), threading.Event()

    def renew() -> bool:
        running = Job.objects.filter(pk=job.pk, status=Job.Status.RUNNING)
        with transaction.atomic():
            wanted = running.update(heartbeat_at=Now(), done=control.done, total=control.total)
            return bool(wanted) and job.leases.update(expires_at=Now() + lease_time()) == leases

    def beat() -> None:
        while not finished.wait(HEARTBEAT_SECONDS):
            began = time.monotonic()
            try:
                if renew():
                    control.deadline = began + settings.LEASE_SECONDS * 0.8
                else:
                    control.stop.set()
            except Error as error:
                logger.warning("The %s could not renew its lease: %s", job, error)
                connection.close()
        connection.close()

    # The sender stops by itself before its lease can pass to another run, even if this thread hangs.
    control.deadline = time.monotonic() + settings.LEASE_SECONDS * 0.8
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
