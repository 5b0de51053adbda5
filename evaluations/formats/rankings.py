"""One system's rankings, from a TREC run file or a table."""

import re
from pathlib import Path

import numpy as np

from evaluations.core.judged import Rankings
from evaluations.formats.dialects.quepid_csv import read_snapshot
from evaluations.formats.filters import query_keys, read_filtered
from evaluations.formats.grades import is_plain_grade
from evaluations.formats.header import (
    DOC_ID,
    GRADE,
    QUERY,
    QUERY_ID,
    RANK,
    SEPARATORS,
    Header,
    find_header,
    missing_column,
    plain_name,
)
from evaluations.formats.numbers import read_numbers
from evaluations.formats.table import Table
from evaluations.formats.text import fault, read_text, refuse_markup, show
from evaluations.formats.trec import QRELS, RUN, first_row
from evaluations.formats.trec_run import rank_by_score, read_trec_run

_ROLES = {"query_id": QUERY_ID, "query": QUERY, "doc_id": DOC_ID, "rank": RANK, "score": ("score",)}
_EXAMPLE = "query_id,doc_id,rank"
_WANTED = f"Rankings are a TREC run file (`{' '.join(RUN)}`) or a CSV file with a header such as {_EXAMPLE}."
_SWAPPED = "Give the labels first and the rankings after them."


def read_rankings(path: Path) -> Rankings:
    """Key each ranking by the file's query id or, where it has none, by the query's text."""
    text = read_text(path)
    refuse_markup(path, text, _WANTED)
    if snapshot := read_snapshot(path, text):
        return _ranked(snapshot, "rank")
    header = find_header(path, text, _ROLES, SEPARATORS + " ")
    if header and len(header.columns) > 1:
        return _read_csv(path, text, header)
    number, line = first_row(text)
    fields = line.split()
    if len(fields) == len(RUN):
        return read_trec_run(path, text)
    if header:
        return _read_csv(path, text, header)
    if len(fields) == len(QRELS) and re.fullmatch(r"-?\d", fields[-1]) and fields[1] in ("0", "Q0"):
        raise fault(path, number, f"{show(line)} looks like a label (TREC qrels), not a ranking. {_SWAPPED} {_WANTED}")
    raise fault(path, number, f"{show(line)} is neither a header nor a line of a run. {_WANTED}")


def _read_csv(path: Path, text: str, header: Header) -> Rankings:
    key_role = "query_id" if "query_id" in header.columns else "query"
    for role, name in ((key_role, "query_id or query"), ("doc_id", "doc_id")):
        if role not in header.columns:
            raise missing_column(path, header, name, _EXAMPLE)
    # A Q0 column marks a TREC run that was given a header, and there the score decides.
    preferred = ("score", "rank") if header.matching(("q0",)) else ("rank", "score")
    order_role = next((role for role in preferred if role in header.columns), None)
    if order_role is None:
        _check_file_order_is_meant(path, header)
    table = read_filtered(path, text, header)
    if order_role == "score" and plain_name(header.name("doc_id")) == "corpusid":
        scores = read_numbers(_rows_with_hits(table, order_role), "score")
        if scores and all(map(is_plain_grade, scores)):
            raise fault(path, header.line, f"these look like labels (BEIR qrels), not rankings. {_SWAPPED}")
    return _ranked(table, order_role)


def _ranked(table: Table, order_role: str | None) -> Rankings:
    table.columns["key"] = query_keys(table)
    rankings: Rankings = {key: [] for key in table.columns["key"]}
    hits = _rows_with_hits(table, order_role)
    doc_ids = hits.columns["doc_id"]
    if not doc_ids:
        return rankings
    if order_role is None:
        scores = -np.arange(len(doc_ids), dtype=np.float64)
    elif order_role == "rank":
        scores = -np.array(_distinct_ranks(hits))
    else:
        scores = np.array(read_numbers(hits, "score"))
    keys: dict[str, int] = {}
    query = np.array([keys.setdefault(key, len(keys)) for key in hits.columns["key"]])
    return rankings | rank_by_score(list(keys), query, doc_ids, scores)


def _check_file_order_is_meant(path: Path, header: Header) -> None:
    if grades := header.matching(GRADE):
        message = f"a {show(grades[0])} column and no rank or score mean labels, not rankings. {_SWAPPED}"
        raise fault(path, header.line, f"{message} If that column does order the hits, name it score.")
    for name in header.names:
        if re.search("rank|score|position|order|distance|similarity", plain_name(name)):
            message = f"the column {show(name)} may order the hits. Name it rank (lowest first) or score (highest"
            raise fault(path, header.line, f"{message} first), or remove it to keep the file's order.")


def _rows_with_hits(table: Table, order_role: str | None) -> Table:
    """A row with a query and nothing else says that the query had no hits."""
    doc_ids = table.columns["doc_id"]
    if "" not in doc_ids:
        return table
    order = table.column(order_role or "rank")
    hits = table.select([row for row, doc_id in enumerate(doc_ids) if doc_id or order[row]])
    hits.require("doc_id")
    return hits


def _distinct_ranks(hits: Table) -> list[float]:
    ranks = read_numbers(hits, "rank")
    taken: set[tuple[str, float]] = set()
    for row, place in enumerate(zip(hits.columns["key"], ranks, strict=True)):
        if place in taken:
            message = f"query {show(place[0])} has a second hit at rank {hits.columns['rank'][row]}."
            raise hits.fault(row, f"{message} Give each hit its own rank, and each system its own file.")
        taken.add(place)
    return ranks
