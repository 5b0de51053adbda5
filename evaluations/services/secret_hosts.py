"""Holds each secret to the hosts that it was saved for, so that whoever can edit an arm cannot have it sent to them."""

import os
from collections.abc import Collection, Iterable

from evaluations.core.errors import InputError
from evaluations.core.hosts import entries, read_host
from evaluations.engines.destinations import outside
from evaluations.models import Secret

ENVIRONMENT_HOSTS = "JOINTDASH_SECRET_HOSTS"
MOST_HOSTS = 50


def checked_hosts(given: Iterable[str]) -> list[str]:
    listed = [entry for text in given for entry in entries(text)]
    if len(listed) > MOST_HOSTS:
        raise InputError(f"A secret can have {MOST_HOSTS} hosts. *.example.com stands for many.")
    return sorted({str(read_host(entry)) for entry in listed})


def hosts_in_words(secret: Secret) -> str:
    if not secret.hosts:
        return "It has no hosts yet, and will be bound to those that use it first."
    return f"It goes only to {', '.join(secret.host_list)}."


def hold_to_hosts(secret: Secret, wanted: Collection[str], bind: bool = True) -> None:
    """One that has no hosts yet is bound to these, unless this is only a check."""
    if wanted and bind and not secret.hosts:
        # Of two first uses at once, only one binds it.
        row = Secret.objects.filter(pk=secret.pk, ciphertext=secret.ciphertext)
        row.filter(hosts="").update(hosts="\n".join(sorted(wanted)))
        secret.hosts = row.values_list("hosts", flat=True).first() or ""
        if not secret.hosts:
            raise InputError(f"Someone changed the secret {secret} at the same moment. Try again.")
    if secret.hosts and (refused := outside(secret.host_list, wanted)):
        options = " ".join(f"--host '{host}'" for host in [*secret.host_list, *refused])
        raise InputError(
            f"The secret {secret} is only for {', '.join(secret.host_list)}, so it is not sent to "
            f"{', '.join(refused)}. To allow that, give its value again with every host, on the Secrets tab or with "
            f"`jointdash secret {secret} --project {secret.project} {options}`."
        )


def hold_to_environment_hosts(name: str, wanted: Collection[str]) -> None:
    own = f"{ENVIRONMENT_HOSTS}_{name}"
    setting = own if entries(os.environ.get(own, "")) else ENVIRONMENT_HOSTS
    try:
        hosts = checked_hosts([os.environ.get(setting, "")])
    except InputError as error:
        raise InputError(f"{setting}: {error}") from None
    if hosts and (refused := outside(hosts, wanted)):
        raise InputError(
            f"The secret {name} comes from the server's environment, and {setting} does not let it be sent to "
            f"{', '.join(refused)}. Ask an administrator, or store a secret of that name in the project."
        )
