"""Labels that name their raters: in a rater column, as a column for each rater, or in a Quepid book."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from evaluations.core.judged import JudgedData
from evaluations.formats.grades import GradeScale
from evaluations.formats.judged import judged_from, read_judged
from evaluations.formats.label_files import label_rows
from evaluations.formats.rater_columns import WANTED, is_summary, pair_header, rater_and_grade, read_rater_columns
from evaluations.formats.rows import Only
from evaluations.formats.text import fault, is_json, read_text, show


@dataclass(frozen=True)
class Rated:
    data: JudgedData
    columns: list[str] = field(default_factory=list)
    """Those that gave the raters and their grades."""
    left_out: dict[str, str] = field(default_factory=dict)
    """A column's name, to the reason that it is no rater."""


def read_rated(path: Path, scale: GradeScale = None) -> Rated:
    """Refuse a file that does not say who gave which grade."""
    text = read_text(path)
    if is_json(text):
        rows = label_rows(path, text, scale)
        if "rater" not in rows.table.columns:
            raise fault(path, None, f"this JSON names no raters, as a Quepid book does. {WANTED}")
        return Rated(judged_from(rows, None, scale), ["user_email", "rating"])
    header = pair_header(path, text)
    if not header:
        raise fault(path, None, f"there is no header with a query and a doc_id column. {WANTED}")
    if columns := rater_and_grade(header):
        return _by_row(judged_from(label_rows(path, text, scale), None, scale), columns)
    rows = read_rater_columns(path, text, header, scale)
    return Rated(judged_from(rows, None, scale), rows.rater_columns, rows.left_out)


def read_any_labels(
    path: Path, scale: GradeScale = None, query_path: str | None = None, only: Only = None
) -> JudgedData:
    return read_judged(path, None, scale, query_path, only)


def _by_row(data: JudgedData, columns: list[str]) -> Rated:
    counts = Counter(label.rater for label in data.labels)
    nobody = [name for name in counts if not name or is_summary(name)]
    notes = [
        f"Left out {counts[name]:,} of the labels, "
        + (f"since {show(name)} is a summary." if name else "with no rater.")
        for name in nobody
    ]
    labels = [label for label in data.labels if label.rater not in nobody]
    return Rated(replace(data, labels=labels, notes=data.notes + notes), columns)
