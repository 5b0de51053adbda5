"""People: their roles, and the links that sign them in without a password."""

from urllib.parse import urlencode

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from sesame.utils import get_token

from evaluations.core.errors import InputError
from evaluations.models import ApiToken, Identity, Membership, Role
from evaluations.services.projects import ensure_project, project_slug

FIRST_ADMIN = "admin"


@transaction.atomic
def set_role(project: str, username: str, role: Role) -> User:
    """A new person has no password until they choose one."""
    try:
        User(username=username).clean_fields(exclude=["password"])
    except ValidationError:
        raise InputError(f"'{username}' cannot be a user name. Use up to 150 letters, digits and @ . + - _") from None
    user, _ = User.objects.get_or_create(username=username, defaults={"password": make_password(None)})
    Membership.objects.update_or_create(project=ensure_project(project), user=user, defaults={"role": role})
    return user


@transaction.atomic
def remove_member(project: str, username: str) -> None:
    ApiToken.objects.filter(project__slug=project_slug(project), owner__username=username).delete()
    if not Membership.objects.filter(project__slug=project_slug(project), user__username=username).delete()[0]:
        raise InputError(f"'{username}' is not a member of the project '{project}'.")


def admin_without_password() -> User | None:
    """The first administrator, made if there is none, for as long as no administrator can sign in without a link."""
    admins = list(User.objects.filter(is_superuser=True, is_active=True))
    if not admins and not User.objects.filter(username=FIRST_ADMIN).exists():
        return User.objects.create_superuser(FIRST_ADMIN)
    if settings.OIDC and Identity.objects.filter(user__in=admins, issuer=settings.OIDC.issuer).exists():
        return None
    return admins[0] if admins and not any(admin.has_usable_password() for admin in admins) else None


def forget_password(user: User) -> None:
    user.set_unusable_password()
    user.save(update_fields=["password"])


def sign_in_link(base_url: str, user: User, then: str = "") -> str:
    parameters = {"token": get_token(user)} | ({"next": then} if then else {})
    return f"{base_url}{reverse('sign-in-link')}?{urlencode(parameters, safe='/')}"
