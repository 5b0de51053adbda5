"""The rows of a labels file, whichever layout it has."""

import re
from pathlib import Path

from evaluations.formats.header import (
    DOC_ID,
    GRADE,
    QUERY,
    QUERY_CLASS,
    QUERY_ID,
    RANK,
    SEPARATORS,
    Header,
    find_header,
    missing_column,
    plain_name,
)
from evaluations.formats.numbers import parse_number
from evaluations.formats.table import Table, read_table
from evaluations.formats.text import fault, read_text, refuse_markup, show
from evaluations.formats.trec import QRELS, RUN, first_row, read_blocks

LABEL_ROLES = {
    "query_id": QUERY_ID,
    "query": QUERY,
    "doc_id": DOC_ID,
    "grade": (*GRADE, "escilabel", "relevancescore", "score"),
    "rater": ("rater", "raterid", "ratername", "judge", "judgeid", "annotator", "annotatorid", "assessor", "labeler"),
    "class": QUERY_CLASS,
    "need": ("informationneed",),
}
_BEIR = Header(0, "\t", ["query-id", "corpus-id", "score"], {"query_id": 0, "doc_id": 1, "grade": 2})
_EXAMPLE = "query_id,doc_id,grade"
_WANTED = f"Labels are TREC qrels (`{' '.join(QRELS)}`), BEIR qrels, or a CSV file with a header such as {_EXAMPLE}."
_SWAPPED = "Give the labels first and the rankings after them."


def read_label_rows(path: Path) -> tuple[Table, str, list[str]]:
    """Give a table with a query_id or a query, a doc_id and a grade, the format's name, and any notes."""
    text = read_text(path)
    refuse_markup(path, text, _WANTED)
    header = find_header(path, text, LABEL_ROLES, SEPARATORS + " ")
    if not header or len(header.columns) == 1:
        number, line = first_row(text)
        fields, cells = line.split(), line.strip().split("\t")
        if len(fields) == len(QRELS) and _is_iteration(fields[1]):
            return _read_qrels(path, text), "trec-qrels", []
        if len(cells) == len(_BEIR.names) and parse_number(cells[-1].strip()) is not None:
            return read_table(path, text, _BEIR), "beir-qrels", []
        if len(fields) == len(RUN) and _is_iteration(fields[1]):
            raise fault(path, number, f"{show(line)} looks like a ranking (a TREC run), not a label. {_SWAPPED}")
        if not header:
            raise fault(path, number, f"{show(line)} is neither a header nor a line of qrels. {_WANTED}")
    notes = _check_header(path, header)
    return read_table(path, text, header), "csv", notes


def _is_iteration(field: str) -> bool:
    return re.fullmatch(r"[Qq]?[0-9]+(\.[0-9]+)?", field) is not None


def _read_qrels(path: Path, text: str) -> Table:
    table = Table(path, [], {"query_id": [], "doc_id": [], "grade": []})
    for block in read_blocks(path, text, QRELS):
        table.lines.extend(block.lines.tolist())
        for role, cells in table.columns.items():
            cells += block.column(role)
    return table


def _check_header(path: Path, header: Header) -> list[str]:
    if not header.columns.keys() & {"query_id", "query"}:
        raise missing_column(path, header, "query_id or query", _EXAMPLE)
    if "doc_id" not in header.columns:
        raise missing_column(path, header, "doc_id", _EXAMPLE)
    if header.matching(RANK) and ("grade" not in header.columns or plain_name(header.name("grade")) == "score"):
        message = f"a {show(header.matching(RANK)[0])} column and no grade column mean rankings, not labels."
        raise fault(path, header.line, f"{message} {_SWAPPED} If a column does hold grades, name it grade.")
    if "grade" not in header.columns:
        raise missing_column(path, header, "grade", _EXAMPLE)
    notes = [
        f"{path.name}: the {role} was read from the column {show(header.name(role))}, not {show(name)}."
        for role in ("doc_id", "grade")
        for name in header.matching(LABEL_ROLES[role])
        if name != header.name(role)
    ]
    if header.matching(("docposition",)):
        notes.append(
            f"{path.name} looks like Quepid's detailed export, which lists only the results on screen. "
            "Rated documents outside them are missing, which makes nDCG and recall too high: use the basic export."
        )
    return notes
