from django.db import models

from evaluations.models.run import Run


class RunSummary(models.Model):
    """The few figures of a finished run that its experiment's history draws. It can be made again from the run."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="summary")
    document = models.TextField()

    def __str__(self) -> str:
        return f"Summary of run {self.run_id}"
