"""Make and revoke the links that open a report without a sign-in."""

import secrets

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.db.models.functions import Now

from evaluations.models import Run, ShareLink


def open_links(run: Run) -> QuerySet[ShareLink]:
    return run.share_links.filter(revoked_at=None)


def share(run: Run, user: User, what_if: dict[str, str]) -> ShareLink:
    return run.share_links.create(token=secrets.token_urlsafe(24), what_if=what_if, created_by=user)


def revoke(run: Run, link_id: int) -> None:
    open_links(run).filter(pk=link_id).update(revoked_at=Now())
