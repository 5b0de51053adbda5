"""Which experiments would miss a secret."""

import orjson

from evaluations.core.placeholders import names_after
from evaluations.models import ExperimentArm, Project


def secret_uses(project: Project) -> dict[str, list[str]]:
    """Each stored secret's name, and the experiments whose arms send it."""
    uses: dict[str, set[str]] = {
        name: set() for name in project.secrets.order_by("name").values_list("name", flat=True)
    }
    places = ExperimentArm.objects.filter(experiment__project=project, experiment__archived_at=None)
    for experiment, config in places.values_list("experiment__name", "arm__config"):
        for name in names_after("secret.", orjson.loads(config)) & uses.keys():
            uses[name].add(experiment)
    return {name: sorted(experiments) for name, experiments in uses.items()}
