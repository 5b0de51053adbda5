"""Reads the W3C Server-Timing header."""

import math
import re

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_SEPARATORS = re.compile("[,;=]")
MAX_NAME = 60


def read_server_timing(header: str) -> dict[str, float]:
    """Milliseconds by stage. A repeated name adds up; an entry with no usable `dur` is passed over."""
    if '"' in header:
        # Only durations are read, so a quoted string may lose the separators it holds.
        header = _QUOTED.sub(lambda quoted: _SEPARATORS.sub("_", quoted[1]), header)
    stages: dict[str, float] = {}
    for entry in header.split(","):
        name, *parameters = entry.split(";")
        for parameter in parameters:
            key, _, value = parameter.partition("=")
            if key.strip().lower() != "dur":
                continue
            try:
                duration = float(value.split(maxsplit=1)[0])
            except (ValueError, IndexError):
                duration = math.nan
            name = name.strip()[:MAX_NAME]
            if 0 <= duration < 1e9 and name and name.isprintable():
                stages[name] = stages.get(name, 0.0) + duration
            break
    return stages
