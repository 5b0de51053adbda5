"""The lines of a User Behavior Insights export."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from evaluations.formats.text import MAX_ID_LENGTH, MAX_TEXT_LENGTH, fault, leading_lines, nul_fault, refuse_deep, show

_BULK_ACTIONS = {"index", "create", "update", "delete"}
_WANTED = 'Each line must be one UBI query, with "user_query", or one event, with "action_name".'


class Search(NamedTuple):
    search_id: str
    """UBI's `query_id`, which names one search and not its text."""
    query: str
    application: str
    hits: list[str]


class Event(NamedTuple):
    search_id: str
    query: str
    application: str
    action: str
    doc_id: str
    ordinal: int | None


def read_records(path: Path, text: str) -> Iterator[Search | Event]:
    return (found for _, _, found in numbered_records(path, text))


def numbered_records(path: Path, text: str) -> Iterator[tuple[int, dict[str, Any], Search | Event]]:
    """Each with its line, and with all that the line holds."""
    for number, line in leading_lines(text):
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise fault(path, number, f"this is not a whole JSON object ({error.msg}). {_WANTED}") from None
        refuse_deep(path, number, line, record)
        record = _inside(record, "_source") or record
        if isinstance(record, dict) and len(record) == 1 and record.keys() <= _BULK_ACTIONS:
            continue
        if not isinstance(record, dict) or record.keys().isdisjoint(("action_name", "user_query", "query_id")):
            raise fault(path, number, f"{show(line.strip())} is not a UBI record. {_WANTED}")
        found = _record(record)
        ids = found.hits if isinstance(found, Search) else [found.doc_id]
        if "\0" in "".join([found.query, *ids]):
            raise nul_fault(path, number)
        if len(found.query) > MAX_TEXT_LENGTH or max(map(len, ids), default=0) > MAX_ID_LENGTH:
            limits = f"a query is over {MAX_TEXT_LENGTH:,} characters or an id over {MAX_ID_LENGTH:,}."
            raise fault(path, number, f"{limits} Remove the line.")
        yield number, record, found


def _record(record: dict[str, Any]) -> Search | Event:
    search_id, query, application = (_text(record.get(name)) for name in ("query_id", "user_query", "application"))
    if "action_name" not in record:
        hits = record.get("query_response_hit_ids") or record.get("query_response_object_ids")
        return Search(search_id, query, application, list(map(_text, hits)) if isinstance(hits, list) else [])
    doc_id = _text(_inside(record, "event_attributes", "object", "object_id"))
    ordinal = _text(_inside(record, "event_attributes", "position", "ordinal"))
    place = int(ordinal) if ordinal.isdecimal() and len(ordinal) < 10 else None
    return Event(search_id, query, application, _text(record["action_name"]).casefold(), doc_id, place)


def _inside(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if type(value) in (str, int) else ""
