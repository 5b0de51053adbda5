"""The manual's examples are read by the product, and its links lead somewhere."""

import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from evaluations.core.spec import ExperimentSpec
from evaluations.formats.experiment import read_experiment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [block for page in PAGES for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
AROUND_A_FRAGMENT = 'name: x\njudged_set: {labels: labels.csv}\narms: [{name: A, url: "http://localhost/{{query}}"}]\n'


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.partition("\n")[0])
def test_an_example_is_a_valid_experiment(tmp_path, example):
    (tmp_path / "labels.csv").write_text("query,doc_id,grade\ndesk,D1,3\n")
    for name in ("queries.csv", "traffic.csv"):
        (tmp_path / name).write_text("query\ndesk\n")
    (tmp_path / "e.yaml").write_text(example if example.startswith("name:") else AROUND_A_FRAGMENT + example)
    assert read_experiment(tmp_path / "e.yaml").spec.live_arms


def keys(model):
    for name, field in model.model_fields.items():
        yield name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from keys(kind)


def test_every_key_of_the_experiment_file_is_documented():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "experiment.md").read_text()))
    assert set(keys(ExperimentSpec)) - words == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / name if name else page
        assert linked.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
