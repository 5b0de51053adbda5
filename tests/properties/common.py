"""What the property tests share. JOINTDASH_TEST_EXAMPLES=2000 makes a longer search of the same seeded sequence."""

import csv
import io
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("JOINTDASH_TEST_EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)

TRAPS = [
    *",;|\"'\\#=%&+?{}[]<>: ",
    "{{query}}",
    "\\u0000",
    "%41",
    "007",
    "1e5",
    "null",
    "no",
    "é",
    "日本",
    "😀",
    "a",
    "b",
]
_LETTERS = st.characters(categories=["L", "M", "N", "P", "S"])


def joined(pieces, most=8):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


TEXTS = st.lists(st.sampled_from(TRAPS) | _LETTERS, min_size=1, max_size=5).map("".join).map(str.strip).filter(bool)
"""One trimmed line, rich in what some format takes for its own syntax."""
IDS = TEXTS.map(lambda text: text.replace(" ", "_"))
GRADES = st.dictionaries(TEXTS, st.dictionaries(IDS, st.integers(0, 3), min_size=1, max_size=3), min_size=1, max_size=3)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def triples(grades):
    return [(query, doc_id, grade) for query, of_query in grades.items() for doc_id, grade in of_query.items()]


def labels_by_text(data):
    texts = {query.key: query.text or query.key for query in data.queries}
    return sorted((texts[label.query_key], label.doc_id, label.grade) for label in data.labels)
