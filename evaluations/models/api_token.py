from django.conf import settings
from django.db import models

from evaluations.models.project import Project, Role
from evaluations.models.run import Run


class ApiToken(models.Model):
    """Acts as its owner in one project, with no more than both its own role and the owner's allow."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tokens")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    role = models.CharField(max_length=20, choices=Role)
    # SHA-256. A token is random and long, so it needs no slow hash.
    digest = models.CharField(max_length=64, unique=True)
    last_characters = models.CharField(max_length=4)
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True)
    ends_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @property
    def in_words(self) -> str:
        return f"the token '{self.name}' of {self.owner} (number {self.pk})"


class RunKey(models.Model):
    """The idempotency key that a run was started with."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="run_keys")
    key = models.CharField(max_length=200)
    # Of what was asked for, so that a key which is used for something else is noticed.
    digest = models.CharField(max_length=64)
    run = models.OneToOneField(Run, models.CASCADE, related_name="key")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_run_a_key")]

    def __str__(self) -> str:
        return self.key
