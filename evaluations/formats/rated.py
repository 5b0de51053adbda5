"""Labels that name their raters: in a rater column, or as a column for each rater."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from evaluations.core.judged import JudgedData, Label
from evaluations.formats.grades import GradeScale, ScaleError, grade_values
from evaluations.formats.header import GRADE, RANK, SEPARATORS, Header, find_header, plain_name
from evaluations.formats.judged import read_judged
from evaluations.formats.label_files import LABEL_ROLES
from evaluations.formats.numbers import parse_number
from evaluations.formats.queries import collect_queries
from evaluations.formats.table import Table, read_table
from evaluations.formats.text import fault, read_text, show

_PAIR = {role: LABEL_ROLES[role] for role in ("query_id", "query", "doc_id")}
_SUMMING = {"final", "mean", "average", "avg", "median", "consensus", "majority", "adjudicated", "merged", "overall"}
# These are also parts of people's names, so they make a summary only when the heading has no other word.
_SUMMING_ALONE = {
    *("gold", "truth", "ground", "agreed", "resolved", "combined", "aggregate", "total", "sum", "mode", "min", "max"),
    *("minimum", "maximum", "std", "stdev", "stddev", "sd", "variance", "range", "spread", "diff", "difference"),
    *("agreement", "disagreement", "agree", "count", "n", "num", "of", "vote", "votes", "raters", "ratings", "score"),
    *GRADE,
}
_DETAILS = {"note", "notes", "comment", "comments", "explanation", "confidence", "seconds", "time", "date", "timestamp"}
_DETAILS_ALONE = {
    *("", "id", "row", "index", "unnamed0", "title", "text", "url", "price", "batch", "round", "year", "userid"),
    *RANK,
    *(name for role, names in LABEL_ROLES.items() if role not in ("grade", "rater") for name in names),
}
_NO_GRADE = {"", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null"}
_WANTED = "Give a file such as query_id,doc_id,grade,rater, or one with a column for each rater: query,doc_id,Ann,Bo."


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
    header = find_header(path, text, _PAIR, SEPARATORS + " ")
    if not header or "doc_id" not in header.columns or len(header.columns) < 2:
        raise fault(
            path, header.line if header else None, f"there is no header with a query and a doc_id column. {_WANTED}"
        )
    raters, grades = (_likeliest(header, role) for role in ("rater", "grade"))
    if raters and grades and not _repeats(header, "rater") and not _repeats(header, "grade"):
        return _by_row(read_judged(path, grades=scale), [raters, grades])
    return _by_column(path, text, header, scale)


def read_any_labels(path: Path, scale: GradeScale = None) -> JudgedData:
    """A column for each rater, if the file has no one grade column, or else any layout of `read_judged`."""
    text = read_text(path)
    header = find_header(path, text, _PAIR)
    if not header or "doc_id" not in header.columns or len(header.columns) < 2 or len(header.names) < 4:
        return read_judged(path, grades=scale)
    if _likeliest(header, "grade") and not _repeats(header, "grade"):
        return read_judged(path, grades=scale)
    rated = _by_column(path, text, header, scale)
    return replace(rated.data, notes=[f"These columns were taken as raters: {', '.join(rated.columns)}."])


def _likeliest(header: Header, role: str) -> str | None:
    return next((name for synonym in LABEL_ROLES[role] for name in header.matching((synonym,))), None)


def _repeats(header: Header, role: str) -> bool:
    """As in "Grade (Ann)" and "Grade (Bo)"."""
    return len(set(header.matching((plain_name(_likeliest(header, role) or "?"),)))) > 1


def _by_row(data: JudgedData, columns: list[str]) -> Rated:
    counts = Counter(label.rater for label in data.labels)
    nobody = [name for name in counts if not name or _SUMMING.intersection(_words(name))]
    notes = [
        f"Left out {counts[name]:,} of the labels, "
        + (f"since {show(name)} is a summary." if name else "with no rater.")
        for name in nobody
    ]
    labels = [label for label in data.labels if label.rater not in nobody]
    return Rated(replace(data, labels=labels, notes=data.notes + notes), columns)


def _by_column(path: Path, text: str, header: Header, scale: GradeScale) -> Rated:
    others = _other_columns(header)
    left_out = {name: reason for name in others if (reason := _reason_in(name))}
    roles = {f"column {show(name)}": name for name in others if name not in left_out}
    table = read_table(path, text, header, {role: others[name] for role, name in roles.items()})
    cells = {
        name: ["" if _is_blank(cell, scale) else cell for cell in table.columns[role]] for role, name in roles.items()
    }
    left_out |= {name: "holds no grades" for name in cells if not _holds_grades(cells[name], scale)}
    cells = {name: column for name, column in cells.items() if name not in left_out}
    left_out |= {name: "a summary" for name in cells if _is_extreme(name, cells)}
    raters = [name for name in cells if name not in left_out]
    if len(raters) < 2:
        found = "".join(f" {show(name)} was left out: {reason}." for name, reason in list(left_out.items())[:12])
        words = " Grades that are words need a mapping, as in irrelevant=0,partial=1,exact=2 (--grades)."
        advice = _WANTED + (words if "holds no grades" in left_out.values() else "")
        raise fault(path, header.line, f"there is no rater column, nor two columns of grades.{found} {advice}")
    queries = collect_queries(table)
    keys, doc_ids = table.columns["query_id" if "query_id" in table.columns else "query"], table.require("doc_id")
    labels = []
    for name in raters:
        values = _values(Table(path, table.lines, {"grade": cells[name]}), name, scale)
        rows = zip(keys, doc_ids, cells[name], strict=True)
        labels += [Label(key, doc_id, values[raw], raw, name) for key, doc_id, raw in rows if raw]
    repeated = len(keys) - len(set(zip(keys, doc_ids, strict=True)))
    notes = [f"{repeated:,} of the rows repeat an earlier pair. Each rater's last grade counts."] if repeated else []
    return Rated(JudgedData(list(queries.values()), labels, notes, "rater-columns"), raters, left_out)


def _other_columns(header: Header) -> dict[str, int]:
    """Quepid heads every rater who has no name "Anonymous", so a repeated heading is numbered."""
    columns: dict[str, int] = {}
    for place, heading in enumerate(header.names):
        if heading and place not in header.columns.values():
            name, number = heading.replace("\u00a0", " "), 1
            while name in columns:
                number += 1
                name = f"{heading} ({number})"
            columns[name] = place
    return columns


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _reason_in(name: str) -> str | None:
    words = _words(name)
    if "".join(words) in _DETAILS_ALONE or _DETAILS.intersection(words):
        return "a detail, not a rater"
    if _SUMMING.intersection(words) or (_SUMMING_ALONE.issuperset(words) and words not in (["max"], ["min"])):
        return "a summary"
    return None


def _is_blank(cell: str, scale: GradeScale) -> bool:
    return cell.casefold() in _NO_GRADE and not (isinstance(scale, Mapping) and cell in scale)


def _holds_grades(cells: list[str], scale: GradeScale) -> bool:
    """Half is enough, so that a mistyped grade is refused by its line instead of losing the rater."""
    mapped = {raw.strip().casefold() for raw in scale} if isinstance(scale, Mapping) else set()
    counts = Counter(filter(None, cells))
    grades = sum(count for raw, count in counts.items() if raw.casefold() in mapped or _number(raw) is not None)
    return grades > 0 and 2 * grades >= counts.total()


def _number(cell: str) -> float | None:
    return parse_number(cell.replace(",", "."))


def _is_extreme(name: str, cells: dict[str, list[str]]) -> bool:
    """Max and Min are people, unless every row shows them to be the highest or the lowest of the others."""
    extreme = {"max": max, "min": min}.get(name.casefold())
    others = [column for other, column in cells.items() if other != name]
    if extreme is None or len(others) < 2:
        return False
    return all(
        _number(own) == extreme((grade for grade in map(_number, row) if grade is not None), default=None)
        for own, *row in zip(cells[name], *others, strict=True)
    )


def _values(column: Table, name: str, scale: GradeScale) -> dict[str, float]:
    try:
        return grade_values(column, scale)
    except ScaleError as error:
        where = f" That is in the column {show(name)}: remove it if it is no rater's."
        error.args = (str(error).replace(error.problem, error.problem + where),)
        error.problem += where
        raise
