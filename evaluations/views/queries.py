"""From a class down to its queries, and from a query down to each arm's results."""

from itertools import zip_longest
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest

from evaluations.core.columns import column
from evaluations.core.report import Report
from evaluations.models import Run
from evaluations.services.reports import query_scores_of
from evaluations.services.results import results_of
from evaluations.views.tabs import report_tab

QUERIES_A_PAGE = 50
ORDERS = {"losses": "Biggest losses first", "gains": "Biggest gains first", "lowest": "Lowest scores first"}


def _chosen(request: HttpRequest, name: str, choices: list[str], default: str) -> str:
    return asked if (asked := request.GET.get(name, "")) in choices else default


@report_tab("run-queries", "run/queries.html")
def query_list(request: HttpRequest, run: Run, report: Report) -> dict[str, Any]:
    scores, names = query_scores_of(run), [row.name for row in report.arms]
    challengers = [name for name in (report.winner, *names) if name and name != report.baseline]
    arm = _chosen(request, "arm", names, challengers[0] if challengers else report.baseline)
    measure = _chosen(request, "measure", list(report.arms[0].metrics), report.objective)
    order = _chosen(request, "order", list(ORDERS), "losses") if arm != report.baseline else "lowest"
    query_class, words = request.GET.get("class", ""), request.GET.get("q", "").strip()

    def rank(index: int) -> tuple[float, float]:
        cell = scores.cell(index, arm, report.baseline, measure)
        first = {"losses": cell.delta or 0, "gains": -(cell.delta or 0), "lowest": 0}[order]
        return first, cell.score or 0

    matching = [
        index
        for index, (key, text, its_class) in enumerate(zip(scores.keys, scores.texts, scores.classes, strict=True))
        if query_class in ("", its_class) and words.casefold() in (text or key).casefold()
    ]
    page = Paginator(sorted(matching, key=rank), QUERIES_A_PAGE).get_page(request.GET.get("page"))
    rows = [
        {
            "number": index + 1,
            "text": scores.texts[index] or scores.keys[index],
            "class": scores.classes[index],
            "cells": [scores.cell(index, name, report.baseline, measure) for name in names],
        }
        for index in page
    ]
    return {
        "page": page,
        "rows": rows,
        "chosen": {"arm": arm, "measure": measure, "order": order, "class": query_class, "q": words},
        "measures": {name: column(name).label for name in report.arms[0].metrics},
        "measure_label": column(measure).label,
        "orders": ORDERS,
        "class_row": next((each for each in report.arms[0].classes if each.name == query_class), None),
    }


@report_tab("run-queries", "run/query.html")
def query_detail(request: HttpRequest, run: Run, report: Report, number: int) -> dict[str, Any]:
    scores, index = query_scores_of(run), number - 1
    if not 0 <= index < len(scores.keys):
        raise Http404
    results = results_of(run, scores.keys[index])
    return {
        "text": scores.texts[index] or scores.keys[index],
        "query_class": scores.classes[index],
        "arms": [(row, scores.cell(index, row.name, report.baseline, report.objective)) for row in report.arms],
        "ranks": list(zip_longest(*(results.hits.get(row.name, []) for row in report.arms))),
        "results": results,
    }
