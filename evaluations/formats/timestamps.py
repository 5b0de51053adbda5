"""A column of timestamps as seconds since 1970. A time with no zone is in UTC."""

import re
from datetime import UTC, date, datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from evaluations.formats.dates import ADVICE, UnreadableError, parse_dates
from evaluations.formats.numbers import read_numbers
from evaluations.formats.table import Table
from evaluations.formats.text import show

Floats = NDArray[np.float64]

_DAY = 86_400
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1990, 2100))
_NUMBER = re.compile(r"[0-9]+([, '’\u00a0\u202f.][0-9]{3})*([.,][0-9]+)?([eE]\+?[0-9]+)?")
_COMPACT_DATE = re.compile(r"(19|20)[0-9]{6}")
_ZONE = r"Z|(?:UTC|GMT)?\s?[+-][0-9]{1,2}(?::?[0-9]{2})?(?: UTC)?|[A-Z]{2,5}"
_CLOCK = re.compile(
    rf"(?<![0-9])([0-9]{{1,2}}):([0-9]{{2}})(?::([0-9]{{2}}(?:[.,][0-9]+)?))?(?![0-9:])"
    rf"\s*(?:([AP])\.?\s?M\b\.?)?\s*(?:({_ZONE})\b)?(?:\s*\([^()]*\))?",
    re.IGNORECASE,
)


def read_timestamps(table: Table) -> tuple[Floats, float]:
    """Give each row's time, and the step of the clock that wrote them."""
    cells = table.require("timestamp")
    try:
        is_epoch = _NUMBER.fullmatch(cells[0]) and not _COMPACT_DATE.fullmatch(cells[0])
        wall, offsets = (_from_epoch(table), np.zeros(1)) if is_epoch else _from_text(cells)
    except UnreadableError as error:
        row = next(row for row, cell in enumerate(cells) if error.value in (cell, _split_clock(cell)[0]))
        raise table.fault(row, f"the timestamp {show(cells[row])} {error.problem}. {ADVICE}") from None
    # Exporters write 1970, 1900 or year 1 for a missing time, and one such row would stretch the log over decades.
    if (strays := np.flatnonzero((wall < _EARLIEST) | (wall >= _LATEST))).size:
        row = int(strays[0])
        message = f"the timestamp {show(cells[row])} is not a time from 1990 to 2099."
        raise table.fault(row, f"{message} {ADVICE} Seconds or milliseconds since 1970 will also do.")
    # Steps are counted on the local clock, where a date is a whole day whatever the zone.
    resolution = next((step for step in (_DAY, 3600, 60, 1) if not (wall % step).any()), 0)
    return wall - offsets, float(resolution)


def _from_epoch(table: Table) -> Floats:
    cells = table.columns["timestamp"]
    joined = "".join(cells)
    if joined.isascii() and joined.isdigit():
        numbers = np.array(cells, np.float64)
    else:
        for cell in cells:
            if re.fullmatch(r"[0-9][.,][0-9]{1,5}E\+[0-9]+", cell):
                raise UnreadableError(cell, "was rounded by a spreadsheet, and the time is lost")
        numbers = np.array(read_numbers(table, "timestamp"))
    # Seconds, milliseconds, microseconds and nanoseconds do not overlap within the years allowed.
    return numbers / np.select([numbers > 1e17, numbers > 1e14, numbers > 1e11], [1e9, 1e6, 1e3], 1)


def _from_text(cells: list[str]) -> tuple[Floats, Floats]:
    """Give the time on the local clock and its offset from UTC. dateutil is slow, so it sees each date only once."""
    days: list[str] = []
    seconds: list[float] = []
    offsets: list[float] = []
    day_texts: dict[str, str] = {}
    for cell in cells:
        if moment := _iso(cell):
            day, offset = "", moment.utcoffset()
            second = (moment.toordinal() - _EPOCH_DAY) * _DAY + moment.hour * 3600 + moment.minute * 60 + moment.second
            seconds.append(second + moment.microsecond / 1e6)
            offsets.append(offset.total_seconds() if offset else 0)
        else:
            day, clock = _split_clock(cell)
            if not day:
                raise UnreadableError(cell, "has no date")
            seconds.append(_time_of_day(cell, clock) if clock else 0)
            offsets.append(_offset(cell, clock[5]) if clock and clock[5] else 0)
        days.append(day_texts.setdefault(day, day))
    dates = parse_dates(filter(None, day_texts))
    starts = {"": 0} | {text: (day.toordinal() - _EPOCH_DAY) * _DAY for text, day in dates.items()}
    return np.array(seconds, np.float64) + [starts[day] for day in days], np.array(offsets, np.float64)


def _iso(cell: str) -> datetime | None:
    # fromisoformat takes any character after the date, and would find a time in a run of digits.
    if cell[4:5] != "-" and len(cell) > 8 and cell[8] != "T":
        return None
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        return None


def _split_clock(cell: str) -> tuple[str, re.Match[str] | None]:
    clock = _CLOCK.search(cell)
    if not clock:
        return cell, None
    before = cell[: clock.start()].rstrip(" ,:@-\u00a0").removesuffix(" at")
    if before[-2:-1].isdigit():
        before = before.rstrip("Tt")
    return (before + cell[clock.end() :]).strip(" ,[]"), clock


def _time_of_day(cell: str, clock: re.Match[str]) -> float:
    hours, minutes, seconds, half, _ = clock.groups("0")
    hour, minute, second = int(hours), int(minutes), float(seconds.replace(",", "."))
    if hour > (23 if half == "0" else 12) or minute > 59 or second >= 61:
        raise UnreadableError(cell, "is not a time of day")
    if half != "0":
        hour = hour % 12 + (12 if half in "Pp" else 0)
    return hour * 3600 + minute * 60 + second


def _offset(cell: str, zone: str) -> int:
    if (offset := _zone_offset(zone)) is None:
        raise UnreadableError(cell, f"has the zone {zone!r}, which is not UTC or an offset such as +01:00")
    return offset


@lru_cache(maxsize=64)
def _zone_offset(zone: str) -> int | None:
    """Names are refused, since CST and IST each mean several zones."""
    if zone.upper() in ("Z", "UTC", "GMT"):
        return 0
    match = re.search(r"([+-])([0-9]{1,2}):?([0-9]{2})?(?![0-9])", zone)
    if not match or int(match[2]) > 14:
        return None
    return int(f"{match[1]}1") * (int(match[2]) * 3600 + int(match[3] or 0) * 60)
