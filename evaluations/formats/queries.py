"""The queries of a judged set."""

from dataclasses import dataclass, field
from pathlib import Path

from evaluations.core.judged import Query
from evaluations.formats.header import QUERY, QUERY_CLASS, QUERY_ID, find_header, missing_column
from evaluations.formats.table import Table, read_table
from evaluations.formats.text import fault, is_json, read_text, refuse_markup, show
from evaluations.formats.topics import is_trec_topics, read_beir_queries, read_tabbed_topics, read_trec_topics
from evaluations.formats.trec import first_row

_ROLES = {
    "query_id": (*QUERY_ID, "id"),
    "query": (*QUERY, "text"),
    "class": (*QUERY_CLASS, "category", "segment", "type"),
    "need": ("informationneed", "need", "description", "narrative"),
}
_EXAMPLE = "query_id,query,class"
_WANTED = (
    f"Queries are a CSV file with a header such as {_EXAMPLE} (or just query), "
    "lines of an id, a tab and a query, TREC topics, or BEIR's queries.jsonl."
)


@dataclass(frozen=True)
class QueryFile:
    path: Path
    queries: dict[str, Query]
    has_ids: bool
    spans_splits: bool
    """BEIR keeps the queries of every split in one file."""
    format: str = ""
    notes: list[str] = field(default_factory=list)


def read_queries(path: Path) -> QueryFile:
    text = read_text(path)
    table, name = _read_rows(path, text)
    table.tidy()
    table.require("query")
    return QueryFile(path, collect_queries(table), "query_id" in table.columns, name == "beir-queries", name)


def collect_queries(table: Table) -> dict[str, Query]:
    """One query for each key. Rows that share a key may leave details blank, but may not disagree."""
    keys = table.require("query_id" if "query_id" in table.columns else "query")
    if table.columns.keys().isdisjoint(("query", "class", "need")):
        return {key: Query(key) for key in dict.fromkeys(keys)}
    queries: dict[str, Query] = {}
    for row, cells in enumerate(zip(keys, *map(table.column, ("query", "class", "need")), strict=True)):
        known = queries.get(cells[0])
        if known and known[:4] == cells:
            continue
        known = known or Query(*cells)
        for role, old, new in zip(("text", "class", "information need"), known[1:4], cells[1:], strict=True):
            if old and new and old != new:
                message = f"query {show(known.key)} has the {role} {show(new)} here but {show(old)} on an earlier line."
                raise table.fault(row, f"{message} Make them agree, or give the queries different ids.")
        queries[known.key] = Query(*(old or new for old, new in zip(known[:4], cells, strict=True)))
    return queries


def _read_rows(path: Path, text: str) -> tuple[Table, str]:
    if is_json(text):
        return read_beir_queries(path, text), "beir-queries"
    if is_trec_topics(text):
        return read_trec_topics(path, text), "trec-topics"
    refuse_markup(path, text, _WANTED)
    header = find_header(path, text, _ROLES)
    if header and "query" in header.columns:
        return read_table(path, text, header), "csv"
    number, line = first_row(text)
    if header and (header.line == number or len(header.columns) > 1):
        raise missing_column(path, header, "query", _EXAMPLE)
    if "\t" in line:
        return read_tabbed_topics(path, text), "tabbed-topics"
    raise fault(path, number, f"{show(line)} is not a header with a query column. {_WANTED}")
