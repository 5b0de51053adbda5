"""A file as text, the limits on it, and the wording of a fault in it."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from evaluations.core.errors import InputError
from evaluations.core.nesting import TOO_DEEP, is_too_deep
from evaluations.formats.workbook import sheet_text

MAX_BYTES = 500_000_000
MAX_LINES = 20_000_000
MAX_ID_LENGTH = 2_000
MAX_TEXT_LENGTH = 20_000

ESCAPED_NUL = re.compile(rb"(?<!\\)(\\\\)*+\\u0000")
"""In JSON, where the same letters after an escaped backslash are plain text."""
_ROUNDED_ID = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+")
PARQUET = b"PAR1\x15"
_GZIP, _ZIP, _OLD_OFFICE = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def fault(path: Path, line: int | None, message: str) -> InputError:
    return InputError(f"{path}: {message}" if line is None else f"{path}, line {line}: {message}")


def show(value: str) -> str:
    """Quote a value for a message, cut short if it is long."""
    return repr(value if len(value) <= 80 else value[:77] + "...")


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    """The file's bytes, unpacked if it is gzip."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise fault(path, None, "the gzip file is damaged or cut short. Copy or compress it again.") from None
    except FileNotFoundError:
        raise fault(path, None, "there is no such file. Check the path.") from None
    except IsADirectoryError:
        raise fault(path, None, "this is a folder. Name a file in it.") from None
    except OSError as error:
        raise fault(path, None, f"the file cannot be read ({error.strerror}). Check the path and its rights.") from None


def decode(path: Path, data: bytes, first_line: int = 1) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise fault(
            path,
            first_line + error.object.count(b"\n", 0, error.start),
            f"the file is not UTF-8 text (byte 0x{error.object[error.start]:02X}). Save it as UTF-8: "
            'in a spreadsheet, choose "CSV UTF-8". Unpack it, if it is compressed other than by gzip.',
        ) from None
    if "\0" in text:
        raise nul_fault(path, first_line + text.count("\n", 0, text.index("\0")))
    return text


def nul_fault(path: Path, line: int | None) -> InputError:
    return fault(
        path, line, "there is a NUL character, which cannot be stored. Remove it, or save the file as UTF-8 text."
    )


def read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        size = path.stat().st_size
        if isinstance(file, gzip.GzipFile) and path.is_file():
            # Seeking unpacks a part at a time and keeps none, so a small file cannot fill the memory to be refused.
            size = max(size, file.seek(MAX_BYTES + 1))
            file.seek(0)
        # A pipe has no size until it is read.
        if size > MAX_BYTES or len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise fault(path, None, f"the content is over the limit of {MAX_BYTES // 10**6} MB. Use a part of it.")
    return data


def _as_text(path: Path, data: bytes) -> str:
    if data.startswith(_OLD_OFFICE):
        raise fault(path, None, "this is an XLS workbook, or one with a password. Save it as plain XLSX or CSV.")
    if data.startswith(PARQUET):
        raise fault(path, None, "this is Parquet, which is read only for labels. Save the table as CSV.")
    if not data.startswith(_ZIP):
        return decode(path, data)
    try:
        return sheet_text(data, MAX_BYTES)
    except InputError as error:
        raise fault(path, None, str(error)) from None


def read_text(path: Path) -> str:
    """Read a whole file that is not empty, with every line ending as a line feed. It may be gzip or XLSX."""
    return _tidied(path, _as_text(path, read_bytes(path)))


def read_text_or_parquet(path: Path) -> str | bytes:
    """As `read_text`, but Parquet comes as its bytes."""
    if (data := read_bytes(path)).startswith(PARQUET):
        return data
    text = _as_text(path, data)
    del data
    return _tidied(path, text)


def _tidied(path: Path, text: str) -> str:
    if "\r" in text:
        # Python's csv module on Windows ends lines with two returns when the file is opened carelessly.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files joined end to end keep their byte-order marks, which would become part of an id.
    text = text.replace("\ufeff", "")
    if not text or text.isspace():
        raise fault(path, None, "the file is empty. Check that it is the right one and was saved in full.")
    if len(text) > MAX_LINES and text.count("\n") > MAX_LINES:
        raise fault(path, None, f"the file is over the limit of {MAX_LINES:,} lines. Use a part of it.")
    return text


def leading_lines(text: str) -> Iterator[tuple[int, str]]:
    """Number the lines that are not blank, without splitting more of the text than is asked for."""
    number, position = 1, 0
    for match in re.finditer(r"[^\n]+", text):
        number += match.start() - position
        position = match.end()
        if not match[0].isspace():
            yield number, match[0]


def is_json(text: str) -> bool:
    return re.match(r'\s*(\{\s*["}]|\[\s*[\[{"\]])', text) is not None


def refuse_deep(path: Path, number: int, line: str, record: object) -> None:
    if is_too_deep(record, line):
        raise fault(path, number, f"the JSON {TOO_DEEP}. Flatten it, or remove the line.")


def first_rounded(ids: list[str]) -> str | None:
    """An id that a spreadsheet has turned into a number such as 1.23457E+15."""
    return next((each for each in ids if "E+" in each and _ROUNDED_ID.fullmatch(each)), None)


def refuse_markup(path: Path, text: str, wanted: str) -> None:
    """Refuse another tool's export by name, rather than by the first line that fails to parse."""
    if is_json(text):
        raise fault(path, None, f"this is JSON, which cannot be read here. {wanted}")
    if re.match(r"\s*<(\?xml|!doctype|html)", text, re.IGNORECASE):
        raise fault(path, None, f"this is XML or a web page, which cannot be read here. {wanted}")
