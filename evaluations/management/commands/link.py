from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.urls import reverse

from evaluations.core.errors import InputError
from evaluations.management.base import JointdashCommand
from evaluations.management.serving import DEFAULT_PORT, LOOPBACK
from evaluations.services.members import forget_password, sign_in_link


class Command(JointdashCommand):
    help = "Print a link that signs a person in. It works once, within a day."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="USER")
        parser.add_argument("--port", type=int, default=DEFAULT_PORT, help="the server's, if JOINTDASH_URL is not set")
        parser.add_argument("--reset-password", action="store_true", help="for someone who has forgotten theirs")

    def perform(self, **options: Any) -> None:
        user = User.objects.filter(username=options["user"]).first()
        if user is None:
            raise InputError(f"There is no user '{options['user']}'. Add them with `jointdash member`.")
        if options["reset_password"]:
            forget_password(user)
        then = "" if user.has_usable_password() else reverse("password")
        print(sign_in_link(settings.PUBLIC_URL or f"http://{LOOPBACK}:{options['port']}", user, then))
