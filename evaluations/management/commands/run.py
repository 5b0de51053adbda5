from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from evaluations.formats.experiment import read_experiment
from evaluations.management.base import Exit, JointdashCommand, add_json_option
from evaluations.management.follow import run_with_own_worker
from evaluations.management.terminal import print_report
from evaluations.services.dispatch import check_broker
from evaluations.services.reports import report_of
from evaluations.services.save_experiment import save_experiment


class Command(JointdashCommand):
    help = "Store an experiment file, run it and print the report. Nothing else need be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("experiment", type=Path, metavar="EXPERIMENT.yaml")
        add_json_option(parser)
        super().add_arguments(parser)

    def perform(self, **options: Any) -> Exit:
        data = read_experiment(options["experiment"])
        check_broker()
        run = run_with_own_worker(save_experiment(options["project"], data))
        return print_report(report_of(run), options["json"])
