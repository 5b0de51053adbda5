from django.conf import settings
from django.db import models
from django.urls import reverse

from evaluations.models.project import Project


class Invitation(models.Model):
    """Whoever opens it before it ends can join the project as a rater."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    token = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="invitations")
    ends_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Invitation to {self.project}"

    def get_absolute_url(self) -> str:
        return reverse("invitation", args=[self.token])
