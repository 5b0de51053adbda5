"""Lines of fields split by white space, as in TREC's qrels and run files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evaluations.formats.text import fault, leading_lines, show

QRELS = ("query_id", "iteration", "doc_id", "grade")
RUN = ("query_id", "Q0", "doc_id", "rank", "score", "tag")

# Small enough that a block's fields are still in the processor's cache when they are used.
_BLOCK = 1 << 15


def first_row(text: str) -> tuple[int, str]:
    """The first line that is not a comment."""
    return next(((number, line) for number, line in leading_lines(text) if not _is_comment(line)), (1, ""))


def read_blocks(path: Path, text: str, layout: tuple[str, ...]) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
    """Yield the line numbers and the columns of a block of rows at a time."""
    width = len(layout)
    start, number = 0, 1
    while start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        block = text[start:end]
        count = block.count("\n")
        # One split is far quicker than one a line. NUL, which no file holds, marks where the lines ended.
        fields = block.replace("\n", " \0 ").split()
        is_regular = len(fields) == count * (width + 1) and fields[width :: width + 1].count("\0") == count
        if is_regular and not ("#" in block and any(map(_is_comment, fields[:: width + 1]))):
            yield range(number, number + count), [fields[column :: width + 1] for column in range(width)]
        else:
            yield _line_by_line(path, block, number, layout)
        start, number = end, number + count


def _line_by_line(path: Path, block: str, first: int, layout: tuple[str, ...]) -> tuple[list[int], list[list[str]]]:
    numbers: list[int] = []
    fields: list[str] = []
    for number, line in enumerate(block.split("\n"), first):
        row = line.split()
        if not row or _is_comment(line):
            continue
        if len(row) != len(layout):
            raise fault(
                path,
                number,
                f"{show(line)} does not have the {len(layout)} fields `{' '.join(layout)}`; it has {len(row)}. "
                "Mend or remove the line. If an id holds a space, use a CSV file with a header.",
            )
        numbers.append(number)
        fields += row
    return numbers, [fields[column :: len(layout)] for column in range(len(layout))]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")
