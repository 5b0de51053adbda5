"""TREC run files, in trec_eval's order: by falling score, then by falling id. The rank is ignored."""

import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evaluations.core.judged import Rankings
from evaluations.formats.text import fault, show
from evaluations.formats.trec import RUN, read_blocks


def read_trec_run(path: Path, text: str) -> Rankings:
    keys: dict[str, int] = {}
    stretch_keys: list[int] = []
    stretch_lengths: list[int] = []
    doc_ids: list[str] = []
    scores = []
    tags: set[str] = set()
    for lines, (queries, _, docs, _, score_cells, tag_cells) in read_blocks(path, text, RUN):
        for key, stretch in groupby(queries):
            stretch_keys.append(keys.setdefault(key, len(keys)))
            stretch_lengths.append(len(list(stretch)))
        doc_ids += docs
        scores.append(_scores(path, lines, score_cells))
        if len(tags) < 2:
            tags.update(tag for tag, _ in groupby(tag_cells))
    if len(tags) > 1:
        _refuse_joined_runs(path, text)
    return rank_by_score(list(keys), np.repeat(stretch_keys, stretch_lengths), doc_ids, np.concatenate(scores))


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


def _scores(path: Path, lines: Sequence[int], cells: list[str]) -> NDArray[np.float64]:
    try:
        scores = np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        scores = np.array([_float_or_nan(cell) for cell in cells])
    if np.isnan(scores).any():
        row = int(np.isnan(scores).argmax())
        message = f"the score {show(cells[row])} is not a number, so the hit has no place in the order."
        raise fault(path, lines[row], f"{message} Write the fifth field as 12 or 12.5.")
    return scores


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _refuse_joined_runs(path: Path, text: str) -> None:
    """Tags may differ by line, but one hit under two tags means that two systems share the file."""
    tag_of: dict[tuple[str, str], str] = {}
    for lines, (queries, _, docs, _, _, tags) in read_blocks(path, text, RUN):
        for line, query, doc_id, tag in zip(lines, queries, docs, tags, strict=True):
            if (earlier := tag_of.setdefault((query, doc_id), tag)) != tag:
                message = f"the runs {show(earlier)} and {show(tag)} both rank query {show(query)}."
                raise fault(path, line, f"{message} Give each run a file of its own.")
