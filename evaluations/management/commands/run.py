import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from evaluations.management.base import Exit, JointdashCommand, add_json_option
from evaluations.management.follow import run_with_own_worker
from evaluations.management.terminal import print_report
from evaluations.services.dispatch import check_broker
from evaluations.services.reports import report_of
from evaluations.services.save_experiment import check_experiment, save_experiment
from evaluations.services.submit_experiment import read_local_file


class Command(JointdashCommand):
    help = "Store an experiment file, run it and print the report. Nothing else need be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("experiment", type=Path, metavar="EXPERIMENT.yaml")
        parser.add_argument(
            "--dry-run", action="store_true", help="check the file and show its load; store and send nothing"
        )
        add_json_option(parser)
        super().add_arguments(parser)

    def perform(self, **options: Any) -> Exit:
        data = read_local_file(options["project"], options["experiment"])
        if options["dry_run"]:
            plans = check_experiment(options["project"], data)
            size = {"requests": plans.requests if plans else 0, "seconds": plans.seconds if plans else 0}
            load = f"Its load is {plans.describe()}." if plans else "It sends no load."
            print(json.dumps(size) if options["json"] else f"The experiment can be run. {load}")
            return Exit.DONE
        check_broker()
        run = run_with_own_worker(save_experiment(options["project"], data))
        return print_report(report_of(run), options["json"])
