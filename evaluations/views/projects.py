from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from evaluations.services.access import Action, find_project, may, projects_of
from evaluations.services.reports import with_verdicts
from evaluations.views.project_tabs import render_project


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
    return render_project(request, found, "", "project/experiments.html", {"experiments": experiments})
