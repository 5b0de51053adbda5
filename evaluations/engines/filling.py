"""Fills the query and its row into a text or a JSON body. A template is read once, so no value is ever expanded."""

from collections.abc import Callable, Mapping
from typing import Any

import orjson

from evaluations.core.placeholders import PLACEHOLDER, placeholders, whole_placeholder

Escape = Callable[[str], str]
Row = Mapping[str, Any]
Build = Callable[[str, Row], Any]
LEFT_OUT: Any = object()


def as_text(value: Any) -> str:
    return value if type(value) is str else orjson.dumps(value).decode()


class Text:
    """`fixed` has the values that every request shares. `literal` escapes the template's own characters."""

    def __init__(self, text: str, fixed: Mapping[str, str], literal: Escape = str, value: Escape = str) -> None:
        self._escape = value
        self.row_names: list[str] = []
        self.has_query = False
        self.pattern = ""
        """For `str.format`: {0} is the query, and the row's values follow."""
        for place, part in enumerate(PLACEHOLDER.split(text)):
            if place % 2 and part == "query":
                self.has_query = True
                self.pattern += "{0}"
            elif place % 2 and part.startswith("row."):
                self.row_names.append(part.removeprefix("row."))
                self.pattern += f"{{{len(self.row_names)}}}"
            else:
                known = value(fixed[part]) if place % 2 else literal(part)
                self.pattern += known.replace("{", "{{").replace("}", "}}")

    def fill(self, escaped_query: str, row: Row) -> str | None:
        """None if the row lacks a value, unless the query would be lost with it."""
        if not self.has_query and not all(name in row for name in self.row_names):
            return None
        return self.pattern.format(escaped_query, *[self._escape(as_text(row.get(n, ""))) for n in self.row_names])


def compile_body(node: Any, fixed: Mapping[str, str], in_list: bool = False) -> Build:
    """Values go into the parsed body, where no quote of their own can end a string."""
    names = placeholders(node)
    if not names:
        return lambda query, row: node
    may_lack = any(name.startswith("row.") for name in names)
    if isinstance(node, dict):
        members = [(key, compile_body(item, fixed)) for key, item in node.items()]
        if not may_lack:
            return lambda query, row: {key: build(query, row) for key, build in members}
        # A clause such as {key: brand, match: {value: …}} means nothing once only its plain values are left.
        plain = {key for key, item in node.items() if not isinstance(item, dict | list) and not placeholders(item)}
        return lambda query, row: _object(members, plain if in_list else set(), query, row)
    if isinstance(node, list):
        items = [compile_body(item, fixed, in_list=True) for item in node]
        return lambda query, row: [made for build in items if (made := build(query, row)) is not LEFT_OUT] or LEFT_OUT
    return _string(node, fixed)


def _object(members: list[tuple[str, Build]], not_enough: set[str], query: str, row: Row) -> Any:
    kept = {key: made for key, build in members if (made := build(query, row)) is not LEFT_OUT}
    return LEFT_OUT if kept.keys() <= not_enough else kept


def _string(node: str, fixed: Mapping[str, str]) -> Build:
    whole = whole_placeholder(node)
    if whole == "query":
        return lambda query, row: query
    if whole == "depth":
        depth = int(fixed["depth"])
        return lambda query, row: depth
    if whole.startswith("row."):
        name = whole.removeprefix("row.")
        return lambda query, row: row.get(name, LEFT_OUT)
    text = Text(node, fixed)
    if not text.row_names:
        return lambda query, row: text.pattern.format(query)
    return lambda query, row: LEFT_OUT if (filled := text.fill(query, row)) is None else filled
