"""The ways in which an experiment arrives. Each is checked by the same reader and stored by the same service."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evaluations.formats.experiment import ExperimentData, read_settings
from evaluations.formats.experiment_files import SettingsError
from evaluations.formats.yaml_file import YamlFile
from evaluations.models import Experiment, Project
from evaluations.services.project_files import ProjectFiles, SentFiles
from evaluations.services.projects import project_slug
from evaluations.services.save_experiment import save_experiment


def _namesake(project: str, settings: Mapping[str, Any]) -> Experiment | None:
    name = str(settings.get("name", "")).strip()
    return Experiment.objects.filter(project__slug=project_slug(project), name=name).first()


def read_local_file(project: str, path: Path) -> ExperimentData:
    file = YamlFile(path)
    return read_settings(file.data, ProjectFiles(project, path.parent, _namesake(project, file.data)), file.where)


def read_sent_file(project: Project, path: Path, sent: Mapping[str, Path]) -> ExperimentData:
    """`sent` has the files that came with it, each under the name that the experiment file gives it."""
    file = YamlFile(path)
    return read_settings(file.data, SentFiles(project.slug, sent, _namesake(project.slug, file.data)), file.where)


def settings_of(experiment: Experiment) -> dict[str, Any]:
    """What its experiment file would hold, leaving out every default."""
    return experiment.read_spec().model_dump(mode="json", exclude_defaults=True)


def submit_settings(
    project: Project,
    settings: Mapping[str, Any],
    editing: Experiment | None = None,
    copying: Experiment | None = None,
    sent: Mapping[str, Path] | None = None,
) -> Experiment:
    """Create an experiment, change the one being edited, or make a new one with the files of the one being copied."""
    if (namesake := _namesake(project.slug, settings)) and namesake != editing:
        kind = "an archived" if namesake.archived_at else "an"
        raise SettingsError([(("name",), f"There is already {kind} experiment of this name. Choose another.")])
    data = read_settings(settings, SentFiles(project.slug, sent or {}, editing or copying))
    return save_experiment(project.slug, data, editing)
