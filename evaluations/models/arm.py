from django.db import models

from evaluations.models.project import Project


class Arm(models.Model):
    """A named configuration of the serving path, or a ranking file.

    Two experiments may each have an arm "B", so a row is shared only where the whole configuration is the same.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="arms")
    name = models.CharField(max_length=100)
    # Text, because PostgreSQL's jsonb reorders keys, and a request is sent as it was written.
    config = models.TextField()
    rankings = models.BinaryField(null=True)
    digest = models.CharField(max_length=64, db_index=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name
