"""Finds the {{placeholders}} in an arm's settings."""

import re
from collections.abc import Iterator
from typing import Any

# A name holds no {{ and ends in no space, so a long text with none is not scanned again from each character.
PLACEHOLDER = re.compile(r"\{\{\s*+(|(?:(?!\{\{).)+?(?<!\s))\s*+\}\}")
SECRET_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def placeholders(value: Any) -> list[str]:
    return [name for text in strings(value) for name in PLACEHOLDER.findall(text)]


def names_after(prefix: str, value: Any) -> set[str]:
    return {name.removeprefix(prefix) for name in placeholders(value) if name.startswith(prefix)}


def whole_placeholder(text: str) -> str:
    """The placeholder's name, if the text is one and nothing else."""
    match PLACEHOLDER.split(text):
        case ["", name, ""]:
            return str(name)
    return ""


def is_a_secret(text: str) -> bool:
    kind, _, name = whole_placeholder(text.strip()).partition(".")
    return kind == "secret" and SECRET_NAME.fullmatch(name) is not None
