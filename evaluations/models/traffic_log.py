import numpy as np
from django.db import models
from django.urls import reverse

from evaluations.core.traffic import Traffic
from evaluations.models.archive import Archivable
from evaluations.models.packing import unpack
from evaluations.models.project import Project

LONGEST_NAME = 255


class TrafficLog(Archivable):
    """Real queries with their arrival times. A log never changes, so a run need not copy it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="traffic_logs")
    name = models.CharField(max_length=LONGEST_NAME)
    digest = models.CharField(max_length=64, db_index=True)
    requests = models.PositiveIntegerField()
    data = models.BinaryField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("traffic-log", args=[self.pk])

    def read(self) -> Traffic:
        data = unpack(self.data)
        times = None if data["times"] is None else np.array(data["times"], dtype=np.float64)
        requests = np.array(data["requests"], dtype=np.int32)
        return Traffic(
            data["texts"], data["classes"], requests, times, data["resolution"], data["notes"], data.get("rows", [])
        )
