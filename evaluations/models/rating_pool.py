from django.db import models

from evaluations.models.run import Run


class RatingPool(models.Model):
    """What a run last asked of the raters, kept so that the queue can be put in order again as labels come in."""

    class Include(models.TextChoices):
        UNJUDGED = "unjudged", "Results with no label"
        INFERRED = "inferred", "Also those that only a model or clicks labelled"
        EVERYTHING = "everything", "Also those with an imported label"

    run = models.OneToOneField(Run, models.CASCADE, related_name="pool")
    depth = models.PositiveSmallIntegerField()
    include = models.CharField(max_length=10, choices=Include)
    # The sources whose labels the report left out.
    without = models.JSONField(default=list)
    contenders = models.JSONField()
    by_traffic = models.BooleanField()
    ordered_at = models.DateTimeField()
    next_order_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Pool of run {self.run_id}"
