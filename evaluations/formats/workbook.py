"""An XLSX workbook's one sheet as tab-separated text, with a line for each of the sheet's rows."""

import io
import re
import warnings
from contextlib import closing
from datetime import datetime, time
from typing import Any
from zipfile import ZipFile

from evaluations.core.errors import InputError

MAX_ROWS = 1_048_576
MAX_CELLS = 20_000_000
KEPT_DIGITS = 15
"""A spreadsheet rounds a number to this many."""

_BREAK = re.compile(r"(?:_x000D_|[\t\r\n])+")


def sheet_text(data: bytes, most_bytes: int) -> str:
    try:
        sheets = _visible_sheets(data, most_bytes)
    except InputError:
        raise
    except Exception:
        # openpyxl has no error of its own: damage shows as whatever its zip, XML or number parsing raises.
        raise InputError("the workbook or zip archive is damaged. Save it again, as XLSX or CSV.") from None
    if len(sheets) > 1:
        names = ", ".join(map(repr, list(sheets)[:10]))
        raise InputError(f"the workbook has several sheets with content ({names}). Hide or delete all but one.")
    rows = next(iter(sheets.values()), [])
    width = max((row.count("\t") for row in rows), default=0)
    _check_cells(width * len(rows))
    return "\n".join(row and row + "\t" * (width - row.count("\t")) for row in rows)


def _visible_sheets(data: bytes, most_bytes: int) -> dict[str, list[str]]:
    # Importing it takes longer than reading most text files.
    from openpyxl import load_workbook

    with ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("this is a zip archive, but not an XLSX workbook. Unpack it, or save it as XLSX or CSV.")
        # zipfile never unpacks more than the size that an entry declares.
        _check_size(sum(entry.file_size for entry in archive.infolist()), most_bytes)
    with (
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)) as book,
    ):
        sheets = {sheet.title: _rows(sheet, most_bytes) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    return {name: rows for name, rows in sheets.items() if any(rows)}


def _rows(sheet: Any, most_bytes: int) -> list[str]:
    # Some programs declare a wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    rows: list[str] = []
    cells = size = 0
    for row in sheet.iter_rows():
        rows.append("\t".join(map(_shown, row)).rstrip("\t"))
        cells, size = cells + len(row), size + len(rows[-1])
        _check_cells(cells, len(rows))
        _check_size(size, most_bytes)
    return rows


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise InputError(f"unpacked, the workbook is over the limit of {most_bytes // 10**6} MB. Use a part of it.")


def _check_cells(cells: int, rows: int = 0) -> None:
    if cells > MAX_CELLS or rows > MAX_ROWS:
        raise InputError(f"the sheet is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Save it as CSV.")


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        text = _BREAK.sub(" ", value).strip()
        return '"' + text.replace('"', '""') + '"' if '"' in text else text
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        return str(value.date())
    return str(value)


def _number(value: float, style: str) -> str:
    if style.endswith("%"):
        return f"{value * 100:.{KEPT_DIGITS}g}%"
    if value != int(value):
        return f"{value:.{KEPT_DIGITS}g}"
    digits = str(int(value))
    if not style.strip("0"):
        return digits.zfill(len(style))
    if len(digits) > KEPT_DIGITS and (isinstance(value, float) or not digits[KEPT_DIGITS:].strip("0")):
        # The last digits are lost. In this spelling, which is the sheet's too, the readers warn of it.
        return f"{value:.{KEPT_DIGITS - 1}E}"
    return digits
