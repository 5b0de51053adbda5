"""A traffic log: real queries, with their arrival times if it has them."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evaluations.core.traffic import Traffic
from evaluations.core.wording import counted
from evaluations.formats.header import QUERY, QUERY_CLASS, find_header, missing_column
from evaluations.formats.numbers import read_numbers
from evaluations.formats.table import Table, read_table
from evaluations.formats.text import MAX_LINES, fault, leading_lines, read_text, refuse_markup, show
from evaluations.formats.timestamps import read_timestamps

_ROLES = {
    "query": (*QUERY, "text"),
    "timestamp": (
        *("timestamp", "datetime", "ts", "timestamputc", "timestampms", "eventtime", "eventtimestamp", "querytime"),
        *("requesttime", "searchtime", "createdat", "searchedat", "unixtime", "epoch", "epochms"),
    ),
    "date": ("date", "day"),
    "time": ("time",),
    "class": (*QUERY_CLASS, "category", "segment"),
    "count": ("count", "searches", "searchcount", "querycount", "frequency"),
}
_EXAMPLE = "query,timestamp,class"
_WANTED = f"A traffic log is a CSV file with a header such as {_EXAMPLE} (or just query)."


def read_traffic(path: Path) -> Traffic:
    """Read one request for each row, in order of arrival. A row with no query is left out."""
    table, notes = _read_rows(path)
    pairs: dict[tuple[str, str], int] = {}
    rows = zip(table.columns["query"], table.column("class"), strict=True)
    requests = np.array([pairs.setdefault(pair, len(pairs)) for pair in rows], np.int32)
    times, resolution = read_timestamps(table) if "timestamp" in table.columns else (None, 0.0)
    # Beside a time to the second, a row is one search and a count is of something else, such as its results.
    if "count" in table.columns and (times is None or resolution >= 60):
        counts = _counts(table)
        requests, times = requests.repeat(counts), None if times is None else times.repeat(counts)
    if times is not None:
        order = times.argsort(kind="stable")
        requests, times = requests[order], times[order]
    return Traffic([text for text, _ in pairs], [name for _, name in pairs], requests, times, resolution, notes)


def _read_rows(path: Path) -> tuple[Table, list[str]]:
    text = read_text(path)
    refuse_markup(path, text, _WANTED)
    header = find_header(path, text, _ROLES)
    if header is None:
        number, line = next(leading_lines(text))
        raise fault(path, number, f"{show(line)} is not a header with a query column. {_WANTED}")
    if "query" not in header.columns:
        raise missing_column(path, header, "query", _EXAMPLE)
    table = read_table(path, text, header)
    queries, notes = table.columns["query"], []
    if blanks := queries.count(""):
        if blanks == len(queries):
            raise table.fault(0, "the query is blank, here and on every other row. Check the column's name.")
        first = table.lines[queries.index("")]
        notes.append(f"{path.name}: left out {counted(blanks, 'row')} with no query, first on line {first}.")
        table = table.select([row for row, query in enumerate(queries) if query])
    _gather_timestamps(table.columns)
    return table, notes


def _gather_timestamps(columns: dict[str, list[str]]) -> None:
    """Make one column of a timestamp, a date and a time, whichever of them the log fills in."""
    filled = {role: columns[role] for role in ("timestamp", "date", "time") if any(columns.get(role, ()))}
    columns.pop("timestamp", None)
    stamps, dates = filled.get("timestamp") or filled.get("time"), filled.get("date")
    if dates and stamps and re.match(r"[0-9]{1,2}:[0-9]{2}", stamps[0]):
        stamps = [f"{date} {clock}" if clock else "" for date, clock in zip(dates, stamps, strict=True)]
    if chosen := stamps or dates:
        columns["timestamp"] = chosen


def _counts(table: Table) -> NDArray[np.int64]:
    counts = read_numbers(table, "count")
    for row, (cell, count) in enumerate(zip(table.columns["count"], counts, strict=True)):
        # "1.000" is a thousand in much of the world.
        if count < 1 or not count.is_integer() or re.fullmatch(r"[0-9]+\.000", cell):
            raise table.fault(row, f"the count {show(cell)} is not a whole number from 1 up. Write it as 1200.")
    if sum(counts) > MAX_LINES:
        raise fault(table.path, None, f"the counts add up to over {MAX_LINES:,} requests. Divide them all alike.")
    return np.array(counts, np.int64)
