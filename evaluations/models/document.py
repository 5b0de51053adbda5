from django.db import models
from django.db.models.functions import Now

from evaluations.models.judged_set import JudgedSet


class Document(models.Model):
    """What a rater is shown for an id. Rows never change, so a label can point to the very one that was seen."""

    class Origin(models.IntegerChoices):
        """For one id the highest origin counts, and then the latest row."""

        HITS = 1
        LOOKUP = 2
        UPLOAD = 3

    judged_set = models.ForeignKey(JudgedSet, models.CASCADE, related_name="documents")
    doc_id = models.TextField()
    origin = models.PositiveSmallIntegerField(choices=Origin)
    title = models.TextField(blank=True)
    text = models.TextField(blank=True)
    picture = models.TextField(blank=True)
    # Pairs of a name and a text, since PostgreSQL would reorder an object's keys.
    fields = models.JSONField(default=list)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["judged_set", "doc_id"])]

    def __str__(self) -> str:
        return self.title or self.doc_id
