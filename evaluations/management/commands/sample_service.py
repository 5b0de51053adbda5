from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from evaluations.demo.cross_encoder import DEFAULT_MODEL
from evaluations.demo.service import serve
from evaluations.management.base import JointdashCommand
from evaluations.management.processes import end_with_parent


class Command(JointdashCommand):
    help = "Start only the demo's search service, on this machine, and print its address."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("corpus", type=Path, metavar="CORPUS.jsonl", help="a BEIR corpus")
        parser.add_argument("--port", type=int, default=0, help="default: a free one")
        parser.add_argument(
            "--model",
            nargs="?",
            const=DEFAULT_MODEL,
            help=f"rerank with a real cross-encoder and simulate nothing (default: {DEFAULT_MODEL})",
        )

    def perform(self, **options: Any) -> None:
        end_with_parent()
        serve(options["corpus"], options["port"], options["model"])
