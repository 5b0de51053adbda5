"""The answer to a request that raised, whether in a view or in a middleware that was reading the session."""

import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.log import log_response
from django.views import defaults

from evaluations.services.outages import OUTAGE

NO_DATABASE = "The database is not answering. Try again in a moment."
RETRY_AFTER_SECONDS = 5


def server_error(request: HttpRequest) -> HttpResponse:
    if not isinstance(error := sys.exception(), OUTAGE):
        return defaults.server_error(request)
    response: HttpResponse
    if request.path_info.startswith("/api/") or request.content_type == "application/json":
        response = JsonResponse({"detail": NO_DATABASE}, status=503)
    else:
        # Without the request, whose user would be read from the database.
        response = HttpResponse(render_to_string("503.html", {"was_form": request.method == "POST"}), status=503)
    response["Retry-After"] = RETRY_AFTER_SECONDS
    # One line, in place of a traceback for every request of an outage.
    log_response("The database is not answering: %s", " ".join(str(error).split()), response=response, request=request)
    return response
