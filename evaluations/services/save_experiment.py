"""Store an experiment with its arms, labels and traffic: all of it or none."""

from pathlib import Path

from django.db import transaction

from evaluations.core.judged import Rankings
from evaluations.core.spec import ArmSpec
from evaluations.core.traffic import Traffic
from evaluations.formats.experiment import ExperimentData
from evaluations.load.plan import Plans
from evaluations.models import Arm, Experiment, ExperimentArm, JudgedSet, Project, TrafficLog
from evaluations.models.packing import digest, pack
from evaluations.services.judged_sets import staged_judged_set
from evaluations.services.planning import plans_for
from evaluations.services.projects import ensure_project
from evaluations.services.secrets import read_secrets


def check_experiment(project_name: str, data: ExperimentData) -> Plans | None:
    """What the file alone cannot show: that its secrets exist, and that its load is allowed here."""
    read_secrets(project_name, data.spec.live_arms)
    return plans_for(data.spec, data.judged.queries, data.traffic)


def save_experiment(project_name: str, data: ExperimentData) -> Experiment:
    """Update the experiment of this name, if there is one, and reuse whatever was imported before."""
    spec = data.spec
    check_experiment(project_name, data)
    project = ensure_project(project_name)
    with staged_judged_set(project, data.judged, spec.judged_set, spec.name) as judged_set, transaction.atomic():
        JudgedSet.objects.filter(pk=judged_set.pk).update(published=True)
        experiment, _ = Experiment.objects.update_or_create(
            project=project,
            name=spec.name,
            defaults={
                "judged_set": judged_set,
                "traffic_log": data.traffic and _traffic_log(project, data.traffic, spec.traffic.log or ""),
                "settings": spec.model_dump_json(exclude={"arms"}),
                "column_files": pack(data.columns) if data.columns else None,
            },
        )
        experiment.places.all().delete()
        ExperimentArm.objects.bulk_create(
            ExperimentArm(experiment=experiment, arm=_arm(project, arm, data.rankings.get(arm.name)), position=place)
            for place, arm in enumerate(spec.arms)
        )
    return experiment


def _traffic_log(project: Project, traffic: Traffic, file: str) -> TrafficLog:
    content = digest(traffic)
    return project.traffic_logs.defer("data").filter(digest=content).first() or project.traffic_logs.create(
        name=Path(file).name[:255], digest=content, requests=len(traffic.requests), data=pack(traffic)
    )


def _arm(project: Project, arm: ArmSpec, rankings: Rankings | None) -> Arm:
    config = arm.model_dump_json()
    content = digest([config, rankings])
    return project.arms.defer("rankings").filter(digest=content).first() or project.arms.create(
        name=arm.name, config=config, digest=content, rankings=None if rankings is None else pack(rankings)
    )
