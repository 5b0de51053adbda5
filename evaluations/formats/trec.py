"""Lines of fields split by white space, as in TREC's qrels and run files.

NumPy finds the fields, so that only the columns in use become Python strings.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evaluations.formats.text import MAX_ID_LENGTH, fault, leading_lines, show

QRELS = ("query_id", "iteration", "doc_id", "grade")
RUN = ("query_id", "Q0", "doc_id", "rank", "score", "tag")

# Small enough that a block's arrays stay in the processor's cache.
_BLOCK_LENGTH = 1 << 18
# Ends the last line, and leaves room to read the widest field's width from the start of any field.
_TAIL = b"\n" + bytes(MAX_ID_LENGTH)


@dataclass(frozen=True)
class Block:
    layout: tuple[str, ...]
    data: NDArray[np.uint8]
    lines: NDArray[np.intp]
    """The file's line number for each row."""
    starts: NDArray[np.intp]
    lengths: NDArray[np.intp]
    """Like `starts`, in bytes, for each field of each row in turn."""

    def column(self, name: str) -> list[str]:
        return self.joined(name, b"\n").decode().split("\n")

    def joined(self, name: str, separator: bytes) -> bytes:
        cells = self._padded(name)
        cells[:-1, -1] = ord(separator)
        return cells.tobytes().translate(None, b"\0")

    def stretches(self, name: str) -> tuple[list[str], NDArray[np.intp]]:
        """Give the value and the length of each stretch of equal cells."""
        padded = self._padded(name)
        cells = padded.view(f"S{padded.shape[1]}").ravel()
        firsts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
        return [cell.decode() for cell in cells[firsts].tolist()], np.diff(firsts, append=len(cells))

    def _padded(self, name: str) -> NDArray[np.uint8]:
        """A row of bytes for each cell, filled to one width with at least one NUL."""
        column = slice(self.layout.index(name), None, len(self.layout))
        lengths = self.lengths[column]
        width = int(lengths.max()) + 1
        # An overlapping view, in which item i is the `width` bytes from offset i.
        windows = np.ndarray(len(self.data) - width + 1, f"V{width}", self.data, strides=(1,))
        masks = np.tri(width, k=-1, dtype=np.uint8)
        return windows[self.starts[column]].view(np.uint8).reshape(-1, width) * masks.take(lengths, axis=0)


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def first_row(text: str) -> tuple[int, str]:
    """The first line that is not a comment."""
    return next(((number, line) for number, line in leading_lines(text) if not is_comment(line)), (1, ""))


def read_blocks(path: Path, text: str, layout: tuple[str, ...]) -> Iterator[Block]:
    """Yield the rows a block at a time, without empty lines and comments."""
    start, number = 0, 1
    while start < len(text):
        end = text.find("\n", start + _BLOCK_LENGTH) + 1 or len(text)
        block, line_count = _split(path, text[start:end], number, layout)
        if len(block.lines):
            yield block
        start, number = end, number + line_count - 1


def _split(path: Path, text: str, first_line: int, layout: tuple[str, ...]) -> tuple[Block, int]:
    data = np.frombuffer(b" " + text.replace("\u00a0", " ").encode() + _TAIL, np.uint8)
    is_space = data <= ord(" ")
    edges = np.flatnonzero(is_space[1:] != is_space[:-1]) + 1
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    fields_so_far = starts.searchsorted(np.flatnonzero(data == ord("\n")))
    counts = np.diff(fields_so_far, prepend=0)

    is_row = counts > 0
    if "#" in text:
        is_row[is_row] = data[starts[(fields_so_far - counts)[is_row]]] != ord("#")
        kept = is_row.repeat(counts)
        starts, lengths = starts[kept], lengths[kept]
    rows = np.flatnonzero(is_row)

    if (misfits := rows[counts[rows] != len(layout)]).size:
        row = int(misfits[0])
        line = show(text.split("\n")[row])
        message = f"{line} does not have the {len(layout)} fields `{' '.join(layout)}`; it has {counts[row]}."
        advice = "Mend or remove the line. If an id holds a space, use a CSV file with a header."
        raise fault(path, first_line + row, f"{message} {advice}")
    if lengths.max(initial=0) > MAX_ID_LENGTH:
        row = int(rows[lengths.argmax() // len(layout)])
        line = show(text.split("\n")[row])
        raise fault(
            path, first_line + row, f"{line} has a field over the limit of {MAX_ID_LENGTH:,} bytes. Shorten it."
        )
    return Block(layout, data, first_line + rows, starts, lengths), len(counts)
