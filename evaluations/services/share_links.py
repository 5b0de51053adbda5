"""Make and revoke the links that open a report without a sign-in."""

import secrets

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from evaluations.core.before_after import changes_between
from evaluations.models import Run, ShareLink
from evaluations.services.audit import Kind, record


def open_links(run: Run) -> QuerySet[ShareLink]:
    return run.share_links.filter(revoked_at=None)


@transaction.atomic
def share(run: Run, user: User, what_if: dict[str, str]) -> ShareLink:
    link = run.share_links.create(token=secrets.token_urlsafe(24), what_if=what_if, created_by=user)
    record(run, Kind.LINKS, f"Made share link {link.pk}.", changes_between({}, {"what if": what_if}), user)
    return link


@transaction.atomic
def revoke(run: Run, link_id: int) -> None:
    if open_links(run).filter(pk=link_id).update(revoked_at=Now()):
        record(run, Kind.LINKS, f"Revoked share link {link_id}.")
