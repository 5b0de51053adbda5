"""The Sources tab of a judged set."""

from collections.abc import Callable
from typing import cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from evaluations.core.errors import InputError
from evaluations.core.merging import RULE
from evaluations.forms.labels import LabelsForm
from evaluations.forms.problems import problems_of
from evaluations.services.access import Action, find_set
from evaluations.services.import_labels import import_labels
from evaluations.services.sources import change_batch, change_rater, count_sources
from evaluations.views.set_tabs import render_set
from evaluations.views.upload_limits import LIMITS, is_htmx

ROWS = 50


@require_http_methods(["GET", "HEAD", "POST"])
def sources(request: HttpRequest, set_id: int) -> HttpResponse:
    judged_set = find_set(request.user, set_id, Action.CURATE)
    form = LabelsForm(request.POST, request.FILES) if request.method == "POST" else LabelsForm()
    if form.is_valid():
        given, user = form.cleaned_data, cast(User, request.user)
        try:
            said = import_labels(judged_set, given["file"], given["source"], given["rater"], given["grades"], user)
        except InputError as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, " ".join(said))
            return (HttpResponseClientRedirect if is_htmx(request) else redirect)(request.path)
    content = {"form": form, "problems": problems_of(form), "limits": LIMITS}
    if form.is_bound and is_htmx(request):
        return render(request, "upload/_problems.html", content)
    batches, raters = count_sources(judged_set)
    content |= {"rule": RULE, "batches": batches, "page": Paginator(raters, ROWS).get_page(request.GET.get("page"))}
    return render_set(request, judged_set, "sources/", "sets/sources.html", content)


@require_POST
def batch(request: HttpRequest, set_id: int, batch_id: int) -> HttpResponse:
    judged_set = find_set(request.user, set_id, Action.CURATE)
    found = get_object_or_404(judged_set.batches, pk=batch_id, hidden=False)
    return _change(request, set_id, lambda change, user: change_batch(judged_set, found, change, user))


@require_POST
def rater(request: HttpRequest, set_id: int) -> HttpResponse:
    judged_set, key = find_set(request.user, set_id, Action.CURATE), request.POST.get("rater", "")
    return _change(request, set_id, lambda change, user: change_rater(judged_set, key, change, user))


def _change(request: HttpRequest, set_id: int, make: Callable[[str, User], str]) -> HttpResponse:
    try:
        messages.success(request, make(request.POST.get("change", ""), cast(User, request.user)))
    except InputError as error:
        messages.error(request, str(error))
    return redirect(reverse("set-sources", args=[set_id], query=request.GET))
