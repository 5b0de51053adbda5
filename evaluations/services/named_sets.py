"""Find the judged set that a name on the command line means."""

from evaluations.core.errors import InputError
from evaluations.models import Experiment, JudgedSet
from evaluations.services.projects import project_slug


def judged_set_named(project: str, name: str) -> JudgedSet:
    """An experiment's name comes first, then a judged set's own."""
    experiments = Experiment.objects.filter(project__slug=project_slug(project))
    if experiment := experiments.filter(name=name).first():
        return experiment.judged_set
    sets = JudgedSet.objects.filter(project__slug=project_slug(project), published=True, name=name)
    if len(sets) == 1:
        return sets[0]
    if sets:
        experiments = experiments.filter(judged_set__in=sets)
        problem = f"The project '{project}' has {len(sets)} judged sets named '{name}'."
    else:
        problem = f"The project '{project}' has no experiment or judged set named '{name}'."
    known = ", ".join(f"'{each}'" for each in experiments[:10])
    raise InputError(f"{problem} " + (f"Name an experiment: {known}." if known else "Check --project."))
