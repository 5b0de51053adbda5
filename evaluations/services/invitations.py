"""Invite raters by link."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from evaluations.models import Claim, Invitation, Membership, Project, Role

LASTS = timedelta(days=7)


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(ends_at__gt=timezone.now()).select_related("project")


def invite(project: Project, by: User) -> Invitation:
    """One link serves a whole rating party, so an open one is given again."""
    return open_invitations().filter(project=project).first() or project.invitations.create(
        token=secrets.token_urlsafe(24), created_by=by, ends_at=timezone.now() + LASTS
    )


def end_invitations(project: Project) -> None:
    open_invitations().filter(project=project).update(ends_at=timezone.now())


def accept(invitation: Invitation, user: User) -> None:
    """Someone who is already a member keeps their role."""
    Membership.objects.get_or_create(project=invitation.project, user=user, defaults={"role": Role.RATER})


def remove_rater(project: Project, user_id: int) -> None:
    """Their labels stay."""
    if project.memberships.filter(user=user_id, role=Role.RATER).delete()[0]:
        Claim.objects.filter(user=user_id, task__judged_set__project=project, state=Claim.State.HELD).delete()
