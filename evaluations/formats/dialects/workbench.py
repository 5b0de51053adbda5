"""The judgments and query sets of OpenSearch's Search Relevance Workbench."""

from collections.abc import Iterable
from pathlib import Path

from evaluations.formats.dialects.collector import Collector
from evaluations.formats.dialects.json_file import Node
from evaluations.formats.rows import Rows


def read_judgments(root: Node) -> Rows:
    found = Collector(root.path)
    for block in root["judgmentRatings"].each():
        found.query(block.place, block["query"].required())
        for rating in block["ratings"].each():
            found.label(rating["docId"], rating["rating"])
    return Rows(found.table(), "workbench-judgments")


def read_query_set(path: Path, queries: Iterable[Node]) -> Rows:
    found = Collector(path)
    for query in queries:
        found.query(query.place, query["queryText"].required(), need=query["referenceAnswer"].text())
    return Rows(found.table(has_labels=False), "workbench-queries")
