from django.db import models

from evaluations.models.project import Project


class JudgedSet(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="judged_sets")
    name = models.CharField(max_length=255)
    digest = models.CharField(max_length=64, db_index=True)
    notes = models.JSONField(default=list)
    # A big import is written in short batches while this is false, so that it never holds SQLite's one lock for long.
    published = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class Query(models.Model):
    judged_set = models.ForeignKey(JudgedSet, models.CASCADE, related_name="queries")
    outside_id = models.TextField(blank=True)
    text = models.TextField(blank=True)
    query_class = models.TextField(blank=True)
    need = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "queries"

    def __str__(self) -> str:
        return self.text or self.outside_id

    @property
    def key(self) -> str:
        return self.outside_id or self.text
