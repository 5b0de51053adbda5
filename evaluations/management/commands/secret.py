import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from evaluations.management.base import JointdashCommand
from evaluations.services.secrets import remove_secret, store_secret


class Command(JointdashCommand):
    help = "Store a secret for arms to use as {{secret.NAME}}. The value, a line or PEM, is read from standard input."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--remove", action="store_true")
        super().add_arguments(parser)

    def perform(self, **options: Any) -> None:
        name, project = options["name"], options["project"]
        if options["remove"]:
            remove_secret(project, name)
        else:
            store_secret(project, name, getpass("Value: ") if sys.stdin.isatty() else sys.stdin.read())
        print(f"{name} is {'removed from' if options['remove'] else 'stored in'} {project}.")
