"""Query files with no header: classic TREC topics, `id<TAB>text` lines and BEIR's queries.jsonl."""

import re
from pathlib import Path

from evaluations.formats.jsonl import parse_record, string_field
from evaluations.formats.table import Table
from evaluations.formats.text import fault, leading_lines, show
from evaluations.formats.trec import is_comment

_TOPIC_START = re.compile(r"<top>", re.IGNORECASE)
_TAG = re.compile(r"<(/?[a-z]+)>", re.IGNORECASE)
_CAPTION = re.compile(r"^(number|topic|description|narrative) ?: ?", re.IGNORECASE)


def is_trec_topics(text: str) -> bool:
    return re.search(r"<top>\s*<(num|head)>", text[:10_000], re.IGNORECASE) is not None


def read_trec_topics(path: Path, text: str) -> Table:
    """The title is the query. These files are not XML: a field ends where the next tag starts."""
    preamble, *topics = _TOPIC_START.split(text)
    number = 1 + preamble.count("\n")
    table = Table(path, [], {"query_id": [], "query": [], "need": []})
    for topic in topics:
        _, *parts = _TAG.split(topic)
        tags = [tag.lower() for tag in parts[::2]]
        if tags.count("num") != 1 or tags.count("title") != 1:
            raise fault(path, number, "this <top> does not have one <num> and one <title>. Mend the topic.")
        fields = {tag: _CAPTION.sub("", " ".join(value.split())) for tag, value in zip(tags, parts[1::2], strict=True)}
        need = f"{fields.get('desc', '')} {fields.get('narr', '')}".strip()
        _add(table, number, fields["num"], fields["title"], need)
        number += topic.count("\n")
    return table


def read_tabbed_topics(path: Path, text: str) -> Table:
    table = Table(path, [], {"query_id": [], "query": []})
    for number, line in leading_lines(text):
        if is_comment(line) and "\t" not in line.strip():
            continue
        cells = [cell.strip() for cell in line.rstrip().split("\t")]
        if len(cells) != 2:
            message = f"{show(line)} is not an id, a tab and a query. Mend it, or add a header that names every column."
            raise fault(path, number, message)
        key, query = cells
        # These files have no quoting, so "a phrase" keeps its quotes unless a spreadsheet plainly added them.
        if _is_quoted(query) and (_is_quoted(key) or '""' in query or "," in query):
            query = query[1:-1].replace('""', '"').strip()
        _add(table, number, key[1:-1] if _is_quoted(key) else key, query)
    return table


def read_beir_queries(path: Path, text: str) -> Table:
    table = Table(path, [], {"query_id": [], "query": []})
    for number, line in leading_lines(text):
        key, record = parse_record(path, number, line)
        _add(table, number, key, string_field(path, number, record, "text").strip())
    return table


def _is_quoted(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', "")


def _add(table: Table, line: int, *cells: str) -> None:
    table.lines.append(line)
    for column, cell in zip(table.columns.values(), cells, strict=True):
        column.append(cell)
