from django.http import HttpRequest, HttpResponse

from evaluations.services.access import Action, find_set
from evaluations.views.set_tabs import render_set


def overview(request: HttpRequest, set_id: int) -> HttpResponse:
    return render_set(request, find_set(request.user, set_id, Action.CURATE), "", "sets/overview.html", {})
