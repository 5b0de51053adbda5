from django.db import models


class Archivable(models.Model):
    """Archived, it leaves the lists and the choices. Nothing is deleted, and its runs still open."""

    archived_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True
