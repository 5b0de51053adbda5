from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from evaluations.services.access import Action, find_project, may, projects_of
from evaluations.services.reports import with_verdicts


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    projects = list(projects_of(request.user))
    readable = {each: may(request.user, each, Action.READ) for each in projects}
    if len(projects) == 1 and readable[projects[0]]:
        return redirect(projects[0])
    if projects and not any(readable.values()):
        return redirect("rating")
    return render(request, "projects.html", {"projects": readable})


@require_safe
def project(request: HttpRequest, slug: str) -> HttpResponse:
    found = find_project(request.user, slug, Action.READ)
    experiments = [(each, with_verdicts(each.runs.all()[:1])) for each in found.experiments.order_by("-updated_at")]
    context = {"project": found, "experiments": experiments, "may_upload": may(request.user, found, Action.UPLOAD)}
    if may(request.user, found, Action.CURATE):
        in_use = found.judged_sets.filter(experiments__isnull=False).distinct().prefetch_related("experiments")
        context["judged_sets"] = [(each, each.tasks.filter(is_open=True).count()) for each in in_use]
    return render(request, "project.html", context)
