from argparse import ArgumentParser
from typing import Any

from evaluations.management.base import JointdashCommand
from evaluations.models import Role
from evaluations.services.members import remove_member, set_role


class Command(JointdashCommand):
    help = "Add a person to a project, change their role, or remove them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="USER")
        change = parser.add_mutually_exclusive_group(required=True)
        change.add_argument("--role", choices=Role.values)
        change.add_argument("--remove", action="store_true")
        super().add_arguments(parser)

    def perform(self, **options: Any) -> None:
        name, project = options["user"], options["project"]
        if options["remove"]:
            remove_member(project, name)
            print(f"{name} is no longer a member of {project}.")
            return
        user = set_role(project, name, Role(options["role"]))
        print(f"{name} has the role {options['role']} in {project}.")
        if not user.has_usable_password():
            print(f"They have no password yet. `jointdash link {name}` prints a link that signs them in.")
