from django.db import models
from django.db.models.functions import Now

from evaluations.models.run import Run


class Job(models.Model):
    """One part of a run, or one worker's share of it. This row, not a broker's message, says what is to be done."""

    class Kind(models.TextChoices):
        QUALITY = "quality"
        LATENCY = "latency"
        CAPACITY = "capacity"

    class Status(models.TextChoices):
        WAITING = "waiting"
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        STOPPED = "stopped"

    run = models.ForeignKey(Run, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=10, choices=Kind)
    shard = models.PositiveSmallIntegerField(default=0)
    # True from its claim until its worker has stopped sending, which can be after the run has ended.
    holds_targets = models.BooleanField(default=False)
    status = models.CharField(max_length=10, choices=Status, db_index=True)
    # The target that another run held when a worker last tried this job.
    blocked_by = models.TextField(blank=True)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)
    planned_seconds = models.FloatField(null=True)
    sent_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.kind} job of run {self.run_id}"


class Lease(models.Model):
    """A run's sole use of a host and port, across projects."""

    target = models.TextField(unique=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="leases")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.target


class Checkpoint(models.Model):
    """A worker's word that it is ready for the next block of a job that it shares."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="checkpoints")
    step = models.PositiveIntegerField(db_index=True)
    names = models.JSONField()
    reached_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return f"Step {self.step} of job {self.job_id}"
