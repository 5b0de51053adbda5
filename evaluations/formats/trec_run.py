"""TREC run files, in trec_eval's order: by falling score, then by falling id. The rank is ignored."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray

from evaluations.core.judged import Rankings
from evaluations.formats.text import fault, show
from evaluations.formats.trec import RUN, Block, read_blocks


def read_trec_run(path: Path, text: str) -> Rankings:
    keys: dict[str, int] = {}
    doc_ids: list[str] = []
    queries, scores = [], []
    tags: set[str] = set()
    for block in read_blocks(path, text, RUN):
        names, lengths = block.stretches("query_id")
        queries.append(np.repeat([keys.setdefault(name, len(keys)) for name in names], lengths))
        doc_ids += block.column("doc_id")
        scores.append(_scores(path, block))
        if len(tags) < 2:
            tags.update(block.stretches("tag")[0])
    if len(tags) > 1:
        _refuse_joined_runs(path, text)
    return rank_by_score(list(keys), np.concatenate(queries), doc_ids, np.concatenate(scores))


def rank_by_score(keys: list[str], query: NDArray[np.intp], doc_ids: list[str], score: NDArray[np.float64]) -> Rankings:
    """Order hits, each given as an index into `keys`, an id and a score."""
    same_query = query[1:] == query[:-1]
    if (query[1:] < query[:-1]).any() or (same_query & (score[1:] > score[:-1])).any():
        order = np.lexsort((-score, query))
        query, score, doc_ids = query[order], score[order], np.array(doc_ids, object)[order].tolist()
        same_query = query[1:] == query[:-1]
    tied = same_query & (score[1:] == score[:-1])
    for first, last in np.flatnonzero(np.diff(tied, prepend=False, append=False)).reshape(-1, 2).tolist():
        doc_ids[first : last + 1] = sorted(doc_ids[first : last + 1], reverse=True)
    ends = np.cumsum(np.bincount(query)).tolist()
    return {key: doc_ids[start:end] for key, start, end in zip(keys, [0, *ends], ends, strict=False)}


def _scores(path: Path, block: Block) -> NDArray[np.float64]:
    # orjson rounds as float() does, several times faster, but knows fewer spellings (not .5, +1 or inf).
    joined = block.joined("score", b",")
    if joined.translate(None, b"0123456789.eE+-") == b"," * (len(block.lines) - 1):
        with suppress(orjson.JSONDecodeError):
            return np.fromiter(orjson.loads(b"[%b]" % joined), np.float64, len(block.lines))
    cells = block.column("score")
    scores = np.array([_float_or_nan(cell) for cell in cells])
    if np.isnan(scores).any():
        row = int(np.isnan(scores).argmax())
        message = f"the score {show(cells[row])} is not a number, so the hit has no place in the order."
        raise fault(path, int(block.lines[row]), f"{message} Write the fifth field as 12 or 12.5.")
    return scores


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _refuse_joined_runs(path: Path, text: str) -> None:
    """Tags may differ by line, but one hit under two tags means that two systems share the file."""
    tag_of: dict[tuple[str, str], str] = {}
    for block in read_blocks(path, text, RUN):
        columns = map(block.column, ("query_id", "doc_id", "tag"))
        for line, query, doc_id, tag in zip(block.lines.tolist(), *columns, strict=True):
            if (earlier := tag_of.setdefault((query, doc_id), tag)) != tag:
                message = f"the runs {show(earlier)} and {show(tag)} both rank query {show(query)}."
                raise fault(path, line, f"{message} Give each run a file of its own.")
