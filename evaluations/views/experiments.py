from typing import cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from evaluations.core.errors import InputError
from evaluations.core.spec import ExperimentSpec
from evaluations.core.verdict import describe_limit
from evaluations.engines.template import target
from evaluations.models import Experiment
from evaluations.services.access import Action, find_experiment
from evaluations.services.planning import plans_of
from evaluations.services.reports import with_verdicts
from evaluations.services.start_run import start_run
from evaluations.views.project_tabs import render_experiment

RUNS_A_PAGE = 20


def _load_in_words(found: Experiment, spec: ExperimentSpec) -> str | None:
    try:
        plans = plans_of(found, spec)
    except InputError as error:
        return str(error)
    return plans.describe() if plans else None


@require_safe
def experiment(request: HttpRequest, experiment_id: int) -> HttpResponse:
    found = find_experiment(request.user, experiment_id, Action.READ)
    spec = found.read_spec()
    page = Paginator(found.runs.all(), RUNS_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "spec": spec,
        # The host alone: a URL or a header may hold a key that someone pasted in.
        "arms": [(arm, target(arm) if arm.url else None) for arm in spec.arms],
        "objective": spec.column(spec.objective),
        "limits": [describe_limit(name, limit, spec.column) for name, limit in spec.limits.items()],
        "queries": found.judged_set.queries.count(),
        "plan": _load_in_words(found, spec),
        "page": page,
        "runs": with_verdicts(page.object_list),  # type: ignore[arg-type]
    }
    return render_experiment(request, found, "", "experiment/overview.html", context)


@require_POST
def start(request: HttpRequest, experiment_id: int) -> HttpResponse:
    found = find_experiment(request.user, experiment_id, Action.RUN)
    try:
        return redirect(start_run(found, cast(User, request.user)))
    except InputError as error:
        messages.error(request, str(error))
        return redirect(found)
