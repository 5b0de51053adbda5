from django.db import models
from django.db.models.functions import Now


class Part(models.TextChoices):
    """Named as docker-compose.yml names their services."""

    WORKER = "worker", "Worker"
    LOAD_WORKER = "load-worker", "Load worker"
    SCHEDULER = "scheduler", "Scheduler"


class Heartbeat(models.Model):
    """A process's word that it is alive, timed by the database's clock."""

    id = models.UUIDField(primary_key=True)
    part = models.CharField(max_length=20, choices=Part)
    host = models.TextField()
    pid = models.PositiveIntegerField()
    started_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return f"{self.host}, process {self.pid}"
