"""Secrets that arms send. They are encrypted at rest, and a run freezes only their names."""

import base64
import os
from collections.abc import Iterable

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from evaluations.core.errors import InputError
from evaluations.core.placeholders import SECRET_NAME
from evaluations.core.spec import ArmSpec
from evaluations.engines.credentials import PEM_START, check_secrets, secret_names
from evaluations.models import Project, Secret
from evaluations.services.projects import ensure_project, project_slug

ENVIRONMENT_PREFIX = "JOINTDASH_ARM_"


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("jointdash.secrets", "", algorithm="sha256").digest()))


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


def store_secret(project: str, name: str, value: str) -> None:
    if not SECRET_NAME.fullmatch(name):
        raise InputError(f"'{name}' cannot name a secret. Use letters, digits and underscores, as in SEARCH_TOKEN.")
    ciphertext = _cipher().encrypt(_checked(name, value).encode()).decode()
    Secret.objects.update_or_create(project=ensure_project(project), name=name, defaults={"ciphertext": ciphertext})


def remove_secret(project: str, name: str) -> None:
    if not Secret.objects.filter(project__slug=project_slug(project), name=name).delete()[0]:
        raise InputError(f"The project '{project}' has no secret {name}.")


def read_secrets(project: str, arms: Iterable[ArmSpec]) -> dict[str, str]:
    """The values that these arms need: the project's own, else the environment's."""
    stored = dict(Secret.objects.filter(project__slug=project_slug(project)).values_list("name", "ciphertext"))
    values = {}
    for arm in arms:
        for name in sorted(secret_names(arm)):
            if name in stored:
                try:
                    values[name] = _cipher().decrypt(stored[name]).decode()
                except InvalidToken:
                    raise InputError(
                        f"The secret {name} was stored under another JOINTDASH_SECRET_KEY. "
                        f"Store it again with `jointdash secret {name}`."
                    ) from None
            elif ENVIRONMENT_PREFIX + name in os.environ:
                values[name] = _checked(name, os.environ[ENVIRONMENT_PREFIX + name])
            else:
                raise InputError(
                    f"Arm '{arm.name}' uses {{{{secret.{name}}}}}, which is not set. Set the environment variable "
                    f"{ENVIRONMENT_PREFIX}{name}, or store it with `jointdash secret {name}`."
                )
        check_secrets(arm, values)
    return values


def read_stored_secret(project: Project, name: str) -> str:
    try:
        value = _cipher().decrypt(Secret.objects.get(project=project, name=name).ciphertext).decode()
    except (Secret.DoesNotExist, InvalidToken):
        raise InputError(
            f"The secret {name} is missing, or was stored under another JOINTDASH_SECRET_KEY. "
            f"Store it with `jointdash secret {name} --project {project.slug}`."
        ) from None
    if not value.isprintable():
        raise InputError(f"The secret {name} has several lines, so it cannot be sent as a key. Choose another.")
    return value
