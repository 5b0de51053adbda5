from urllib.parse import urlencode

from django.conf import settings
from django.db import models
from django.urls import reverse

from evaluations.models.run import Run


class ShareLink(models.Model):
    """Opens one run's report, read-only, to whoever has the token."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="share_links")
    token = models.CharField(max_length=64, unique=True)
    what_if = models.JSONField(default=dict)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="share_links")
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Link to run {self.run_id}"

    def get_absolute_url(self) -> str:
        return reverse("shared-run", args=[self.token]) + (f"?{urlencode(self.what_if)}" if self.what_if else "")
