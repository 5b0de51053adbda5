"""What the tabs of a report share: the run, and its report under the limits in the URL."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from django_htmx.http import replace_url

from evaluations.core.columns import column
from evaluations.core.decision import under_changed_limits
from evaluations.core.errors import InputError
from evaluations.core.verdict import describe_what_if
from evaluations.forms.limits import asked_limits, what_if
from evaluations.services.access import Action, find_run
from evaluations.services.reports import report_of
from evaluations.views.runs import run_context, under_way

TABS = {
    "run": "Decision",
    "run-classes": "Classes",
    "run-queries": "Queries",
    "run-latency": "Latency",
    "run-method": "Method",
}
Content = Callable[..., dict[str, Any]]


def report_tab(tab: str, template: str) -> Callable[[Content], Callable[..., HttpResponse]]:
    """Make a view of a function that takes the request, the run and the report, and gives the tab's context."""

    def decorate(content: Content) -> Callable[..., HttpResponse]:
        @require_safe
        def view(request: HttpRequest, run_id: int, **arguments: int) -> HttpResponse:
            run = find_run(request.user, run_id, Action.READ)
            if run.is_active:
                return under_way(request, run)
            report, limit_error = report_of(run), ""
            try:
                report = under_changed_limits(report, asked_limits(report, request.GET))
            except InputError as error:
                limit_error = f"{error} The declared limits are shown."
            changed = what_if(report)
            carried = f"?{urlencode(changed)}" if changed else ""
            context = run_context(request, run) | {
                "report": report,
                "objective": column(report.objective).label,
                "tabs": [each for each in TABS.items() if each[0] != "run-latency" or report.method.load],
                "tab": tab,
                "what_if": changed,
                "what_if_words": describe_what_if(report),
                "carried": carried,
                "carried_and": f"{carried}&" if changed else "?",
                "limit_error": limit_error,
            }
            response = render(request, template, context | content(request, run, report, **arguments))
            return replace_url(response, request.path + carried) if tab == "run" else response

        return view

    return decorate
