"""Finding a table's header: its line, its separator, and which column holds what."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from evaluations.core.errors import InputError
from evaluations.formats.text import fault, leading_lines, show

Roles = Mapping[str, tuple[str, ...]]
"""What a column can hold, to the names it goes by: the likeliest first, spelled as `plain_name` gives them."""

QUERY = (
    *("query", "querytext", "userquery", "searchquery", "querystring", "searchterm", "searchterms"),
    *("keyword", "keywords", "question", "queries", "q"),
)
QUERY_ID = ("queryid", "qid", "topicid", "questionid")
QUERY_CLASS = ("class", "queryclass", "querytype", "querycategory", "intent")
DOC_ID = (
    *("docid", "documentid", "corpusid", "docno", "productid", "passageid", "itemid", "objectid"),
    *("pid", "doc", "document", "sku"),
)
GRADE = ("grade", "rating", "relevance", "label", "judgment", "judgement", "rel", "relevancegrade", "relevancelabel")
RANK = ("rank", "position", "docposition", "pos")

LABEL_ROLES = {
    "query_id": QUERY_ID,
    "query": QUERY,
    "doc_id": DOC_ID,
    "grade": (*GRADE, "escilabel", "relevancescore", "score"),
    "rater": ("rater", "raterid", "ratername", "judge", "judgeid", "annotator", "annotatorid", "assessor", "labeler"),
    "class": QUERY_CLASS,
    "need": ("informationneed",),
}

SEPARATORS = ",\t;|"
LINES_SEARCHED = 30
MAX_HEADER_LENGTH = 100_000
MAX_COLUMNS = 16_384


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]
    columns: dict[str, int]
    """Each role that is present, to the index of its column."""

    def name(self, role: str) -> str:
        return self.names[self.columns[role]]

    def matching(self, synonyms: tuple[str, ...]) -> list[str]:
        return [name for name in self.names if plain_name(name) in synonyms]


def plain_name(name: str) -> str:
    """Make "Query ID", "query-id" and "queryId" one name. A unit in brackets is dropped."""
    return re.sub(r"\([^()]*\)\s*$|[\W_]", "", name.casefold())


def find_header(path: Path, text: str, roles: Roles, separators: str = SEPARATORS) -> Header | None:
    """Take the early line that names the most roles, so that a title above it is passed over."""
    number, line = next(leading_lines(text), (1, ""))
    if len(line) > MAX_HEADER_LENGTH and not line.startswith("#"):
        raise fault(path, number, f"the first line is over the limit of {MAX_HEADER_LENGTH:,} characters. Shorten it.")
    known = {name: place for synonyms in roles.values() for place, name in enumerate(synonyms)}
    best, best_fit = None, (0, 0)
    for separator in separators:
        above: list[str] = []
        for number, line in islice(leading_lines(text), LINES_SEARCHED):
            names = split_names(line, separator)
            columns = columns_of(names, roles)
            fit = len(columns), -sum(known[plain_name(names[column])] for column in columns.values())
            if fit > best_fit and not _is_data(header := Header(number, separator, names, columns), above):
                best, best_fit = header, fit
            above = names
    if best:
        if len(best.names) > MAX_COLUMNS:
            raise fault(path, best.line, f"the table is over the limit of {MAX_COLUMNS:,} columns. Remove some.")
        _refuse_twins(path, best)
    return best


def missing_column(path: Path, header: Header, name: str, example: str) -> InputError:
    found = ", ".join(show(name) for name in header.names[:20] if name)
    return fault(path, header.line, f"there is no {name} column among {found}. Name the columns as in: {example}")


def _is_data(header: Header, above: list[str]) -> bool:
    """A row can spell a column's name by chance: a TREC run tagged "rank", or a search for "keyword"."""
    if header.separator.isspace() and any(name.isdigit() for name in header.names):
        return True
    if len(header.columns) > 1 or not above:
        return False
    if len(header.names) > 1:
        return len(above) == len(header.names) and all(above)
    return not re.search("query|search", header.names[0], re.IGNORECASE)


def split_names(line: str, separator: str) -> list[str]:
    if len(line) > MAX_HEADER_LENGTH:
        return []
    return [name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def columns_of(names: list[str], roles: Roles) -> dict[str, int]:
    plain = [plain_name(name) for name in names]
    columns = {}
    for role, synonyms in roles.items():
        if present := [name for name in synonyms if name in plain]:
            columns[role] = plain.index(present[0])
    return columns


def _refuse_twins(path: Path, header: Header) -> None:
    for role in header.columns:
        if len(header.matching((plain_name(header.name(role)),))) > 1:
            raise fault(path, header.line, f"two columns are named {show(header.name(role))}. Rename or remove one.")
