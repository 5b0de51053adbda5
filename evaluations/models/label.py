from django.db import models
from django.db.models.functions import Now

from evaluations.models.judged_set import JudgedSet, Query


class ImportBatch(models.Model):
    judged_set = models.ForeignKey(JudgedSet, models.CASCADE, related_name="batches")
    file_name = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.file_name


class Label(models.Model):
    """One source's grade for a query and a document. Rows are only ever added; each rater's latest counts."""

    class Source(models.TextChoices):
        PERSON = "person"
        IMPORT = "import"
        CLICKS = "clicks"
        MODEL = "model"

    query = models.ForeignKey(Query, models.CASCADE, related_name="labels")
    doc_id = models.TextField()
    source = models.CharField(max_length=10, choices=Source)
    rater = models.TextField(blank=True)
    batch = models.ForeignKey(ImportBatch, models.CASCADE, null=True, related_name="labels")
    raw_value = models.TextField(blank=True)
    grade = models.FloatField(null=True)
    created_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return f"{self.doc_id}: {self.grade}"
