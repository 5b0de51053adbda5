from django.db import models

from evaluations.models.run import Run


class Job(models.Model):
    """The quality or the latency half of a run. This row, not a broker's message, says what is to be done."""

    class Kind(models.TextChoices):
        QUALITY = "quality"
        LATENCY = "latency"

    class Status(models.TextChoices):
        WAITING = "waiting"
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        STOPPED = "stopped"

    run = models.ForeignKey(Run, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=10, choices=Kind)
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
    """A job's sole use of a host and port, across projects."""

    target = models.TextField(unique=True)
    job = models.ForeignKey(Job, models.CASCADE, related_name="leases")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.target
