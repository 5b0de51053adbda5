"""Secrets that arms send. They are encrypted at rest and bound to hosts, and a run freezes only their names."""

import base64
import os
from collections.abc import Iterable, Mapping

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac

from evaluations.core.before_after import Change
from evaluations.core.errors import InputError
from evaluations.core.placeholders import SECRET_NAME
from evaluations.core.spec import ArmSpec
from evaluations.engines.credentials import PEM_START, check_secrets, secret_names
from evaluations.engines.destinations import destinations, origin_of, outside
from evaluations.models import Project, Secret
from evaluations.services.audit import Kind, record
from evaluations.services.projects import ensure_project, project_slug
from evaluations.services.secret_hosts import checked_hosts, hold_to_environment_hosts, hold_to_hosts
from evaluations.services.secret_uses import every_use

ENVIRONMENT_PREFIX = "JOINTDASH_ARM_"


def _cipher() -> MultiFernet:
    """It seals with the present key, and opens with the old ones too."""
    keys = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    digests = (salted_hmac("jointdash.secrets", "", key, algorithm="sha256").digest() for key in keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])


def sealed(value: str) -> str:
    return _cipher().encrypt(value.encode()).decode()


def unsealed(ciphertext: str) -> str:
    try:
        return _cipher().decrypt(ciphertext).decode()
    except InvalidToken:
        raise InputError("It was stored under another JOINTDASH_SECRET_KEY.") from None


def _checked(name: str, value: str) -> str:
    value = value.strip()
    if PEM_START in value:
        value = "\n".join(line.strip() for line in value.splitlines())
    if not value or not (value.replace("\n", "") if PEM_START in value else value).isprintable():
        raise InputError(f"The secret {name} must be one line of text or a PEM file's text, and not empty.")
    return value


def _checked_name(name: str) -> str:
    if not SECRET_NAME.fullmatch(name):
        raise InputError(f"'{name}' cannot name a secret. Use letters, digits and underscores, as in SEARCH_TOKEN.")
    return name


def _stored(project: str) -> QuerySet[Secret]:
    return Secret.objects.filter(project__slug=project_slug(project))


@transaction.atomic
def store_secret(project: str, name: str, value: str, hosts: Iterable[str] = ()) -> Secret:
    """Without `hosts` it keeps those it has, or takes those of whatever names it now, or else of its first use."""
    ciphertext, bound = sealed(_checked(_checked_name(name), value)), checked_hosts(hosts)
    owner = ensure_project(project)
    secret, _ = Secret.objects.update_or_create(project=owner, name=name, defaults={"ciphertext": ciphertext})
    before = secret.host_list
    if bound or not secret.hosts:
        bound = bound or sorted({host for use in every_use(owner) if use.secret == name for host in use.hosts})
        secret.hosts = "\n".join(bound)
        secret.save(update_fields=["hosts"])
    record(owner, Kind.SECRETS, f"Stored the secret {name}.", _host_changes(before, secret.host_list))
    return secret


@transaction.atomic
def narrow_secret(project: str, name: str, hosts: Iterable[str]) -> Secret:
    """Change its hosts without its value, which can only take some away."""
    if not (secret := _stored(project).select_for_update(of=["self"]).filter(name=_checked_name(name)).first()):
        raise InputError(f"The project '{project}' has no secret {name}. Give its value.")
    if not (bound := checked_hosts(hosts)):
        raise InputError(f"Give {name} a new value, or the hosts that it is to keep.")
    if secret.hosts and (wider := outside(secret.host_list, bound)):
        raise InputError(f"To let {name} go to {', '.join(wider)}, give its value again.")
    if changes := _host_changes(secret.host_list, bound):
        record(secret.project, Kind.SECRETS, f"Narrowed the hosts of the secret {name}.", changes)
    secret.hosts = "\n".join(bound)
    secret.save(update_fields=["hosts"])
    return secret


def _host_changes(before: list[str], after: list[str]) -> list[Change]:
    return [Change("hosts", ", ".join(before) or None, ", ".join(after))] if before != after else []


@transaction.atomic
def remove_secret(project: str, name: str) -> None:
    if not Secret.objects.filter(project__slug=project_slug(project), name=name).delete()[0]:
        raise InputError(f"The project '{project}' has no secret {name}.")
    record(ensure_project(project), Kind.SECRETS, f"Removed the secret {name}.")


@transaction.atomic
def bind_secrets(project: str, wanted: Mapping[str, set[str]]) -> None:
    """For settings that are being saved, which is a use. `wanted` has the hosts by secret."""
    for secret in _stored(project).filter(name__in=wanted).order_by("pk"):
        hold_to_hosts(secret, wanted[secret.name])


def read_secrets(
    project: str, arms: Iterable[ArmSpec], bind: bool = True, typed: Mapping[str, str] | None = None
) -> dict[str, str]:
    """The values that these arms need and may have: the project's own, else the environment's.

    Only a caller that sends nothing may turn `bind` off. `typed` are values just given for these very arms.
    """
    arms, stored = list(arms), {secret.name: secret for secret in _stored(project)}
    typed = {_checked_name(name): _checked(name, value) for name, value in (typed or {}).items()}
    wanted, values = destinations(arms), {}
    for arm in arms:
        for name in sorted(secret_names(arm)):
            if name in typed:
                values[name] = typed[name]
            elif name in stored:
                try:
                    values[name] = _cipher().decrypt(stored[name].ciphertext).decode()
                except InvalidToken:
                    raise InputError(
                        f"The secret {name} was stored under another JOINTDASH_SECRET_KEY. "
                        f"Store it again with `jointdash secret {name}`."
                    ) from None
            elif ENVIRONMENT_PREFIX + name in os.environ:
                hold_to_environment_hosts(name, wanted.get(name, ()))
                values[name] = _checked(name, os.environ[ENVIRONMENT_PREFIX + name])
            else:
                raise InputError(
                    f"Arm '{arm.name}' uses {{{{secret.{name}}}}}, which is not set. Set the environment variable "
                    f"{ENVIRONMENT_PREFIX}{name}, or store it with `jointdash secret {name}`."
                )
        check_secrets(arm, values)
    for name in sorted((wanted.keys() & stored.keys()) - typed.keys()):
        hold_to_hosts(stored[name], wanted[name], bind)
    return values


def read_stored_secret(project: Project, name: str, url: str | None = None) -> str:
    """`url` is where it is to be sent."""
    try:
        secret = Secret.objects.get(project=project, name=name)
        value = _cipher().decrypt(secret.ciphertext).decode()
    except (Secret.DoesNotExist, InvalidToken):
        raise InputError(
            f"The secret {name} is missing, or was stored under another JOINTDASH_SECRET_KEY. "
            f"Store it with `jointdash secret {name} --project {project.slug}`."
        ) from None
    if not value.isprintable():
        raise InputError(f"The secret {name} has several lines, so it cannot be sent as a key. Choose another.")
    if url is not None:
        hold_to_hosts(secret, [origin_of(url)])
    return value
