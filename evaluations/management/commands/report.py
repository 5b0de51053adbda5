from argparse import ArgumentParser
from typing import Any

from evaluations.core.decision import under_changed_limits
from evaluations.core.errors import InputError
from evaluations.management.base import Exit, JointdashCommand, add_json_option
from evaluations.management.terminal import print_report
from evaluations.models import Run
from evaluations.services.projects import project_slug
from evaluations.services.reports import report_of
from evaluations.services.sweep import end_abandoned_runs


class Command(JointdashCommand):
    help = "Print the report of a stored run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", type=int, metavar="RUN", help="the run's number")
        parser.add_argument(
            "--limit",
            action="append",
            default=[],
            metavar="COLUMN=VALUE",
            help="replace one limit, as in p95_ms=600, ndcg@10.min=0.5 or usd_per_1k=none; may be repeated",
        )
        add_json_option(parser)
        super().add_arguments(parser)

    def perform(self, **options: Any) -> Exit:
        if unreadable := [text for text in options["limit"] if "=" not in text]:
            raise InputError(f"--limit {unreadable[0]}: write it as COLUMN=VALUE, as in p95_ms=600.")
        end_abandoned_runs()
        report = report_of(_find(options["run"], project_slug(options["project"])))
        changes = [text.split("=", 1) for text in options["limit"]]
        return print_report(under_changed_limits(report, changes), options["json"])


def _find(number: int, project: str) -> Run:
    runs = Run.objects.filter(experiment__project__slug=project)
    if run := runs.filter(pk=number).first():
        return run
    if owner := Run.objects.filter(pk=number).values_list("experiment__project__slug", flat=True).first():
        raise InputError(f"Run {number} is in the project '{owner}'. Add --project {owner}.")
    latest = runs.values_list("pk", flat=True).first()
    hint = f"The latest is {latest}." if latest else "There are none yet: start one with `jointdash run`."
    raise InputError(f"There is no run {number} in the project '{project}'. {hint}")
