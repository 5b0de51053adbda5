import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from django.db import migrations, models
from yarl import URL

# Copies of the product's rules, which may change after this migration has run.
ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)
SECRET = re.compile(r"\{\{\s*secret\.(\w+)\s*\}\}")


def _origin(url: str) -> str:
    return str(URL(ORIGIN.findall(url)[0]).origin())


def _names(value: object) -> set[str]:
    if isinstance(value, dict | list):
        return {name for item in (value.values() if isinstance(value, dict) else value) for name in _names(item)}
    return set(SECRET.findall(value)) if isinstance(value, str) else set()


def _requests(rows: Callable[[str], models.QuerySet]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The project and the settings of each arm and lookup that can still be sent."""
    arms = rows("Arm").filter(models.Q(places__isnull=False) | models.Q(archived_in__isnull=False))
    for project, config in arms.values_list("project", "config"):
        yield project, json.loads(config)
    for project, config in rows("DocumentLookup").values_list("judged_set__project", "config"):
        yield project, json.loads(config)
    runs = rows("Run").filter(status__in=["queued", "running"])
    for project, spec in runs.values_list("experiment__project", "frozen_spec"):
        yield from ((project, arm) for arm in json.loads(spec)["arms"])


def bind_to_the_hosts_in_use(apps: Any, schema_editor: Any) -> None:
    def rows(model: str) -> models.QuerySet:
        return apps.get_model("evaluations", model).objects.using(schema_editor.connection.alias)

    hosts = defaultdict(set)
    for project, request in _requests(rows):
        tls = request.get("tls") or {}
        sent = [request.get(key) for key in ("url", "params", "body", "headers", "auth")]
        for name in _names([sent, tls.get("certificate"), tls.get("key")]) if request.get("url") else ():
            origin, headers = _origin(request["url"]), request.get("headers", {})
            named = [f"{URL(origin).scheme}://{value}" for key, value in headers.items() if key.lower() == "host"]
            hosts[project, name].update([origin, *named])
    judges = list(rows("Judge").values_list("judged_set__project", "secret_name", "base_url"))
    jobs = rows("JudgeJob").filter(status__in=["queued", "running"])
    for project, endpoint in jobs.values_list("judged_set__project", "frozen_endpoint"):
        judges.append((project, endpoint.get("secret_name"), endpoint["base_url"]))
    for project, name, url in judges:
        if name:
            hosts[project, name].add(_origin(url))
    for (project, name), used in hosts.items():
        rows("Secret").filter(project=project, name=name).update(hosts="\n".join(sorted(used)))


class Migration(migrations.Migration):
    dependencies = [("evaluations", "0006_online_tests")]

    operations = [
        migrations.AddField(model_name="secret", name="hosts", field=models.TextField(blank=True, default="")),
        migrations.RunPython(bind_to_the_hosts_in_use, migrations.RunPython.noop),
    ]
