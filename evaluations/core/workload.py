"""Joins the judged set to the traffic: which class each query is in, and each class's share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evaluations.core.judged import Query
from evaluations.core.traffic import Traffic

UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class Workload:
    traffic: Traffic
    """The log, or the judged queries standing in for one, with every class filled in."""
    from_log: bool
    query_classes: list[str]
    """The class of each judged query."""
    shares: dict[str, float]
    """Every class, largest first and the unclassified last. The shares add to 1."""


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def build_workload(queries: Sequence[Query], log: Traffic | None) -> Workload:
    """Where only one side names a query's class, the other takes it by the query's text."""
    spellings = {"": "", UNCLASSIFIED: ""}

    def spelled(name: str) -> str:
        return spellings.setdefault(_folded(name), name)

    judged = [spelled(query.query_class) for query in queries]
    if log is None:
        judged = [name or UNCLASSIFIED for name in judged]
        traffic = Traffic([query.text for query in queries], judged, np.arange(len(queries), dtype=np.int32))
    else:
        texts = [_folded(query.text) for query in queries]
        logged = [(_folded(text), spelled(name)) for text, name in zip(log.texts, log.classes, strict=True)]
        in_judged = {text: name for text, name in zip(texts, judged, strict=True) if name}
        in_log = {text: name for text, name in logged if name}
        judged = [name or in_log.get(text, UNCLASSIFIED) for text, name in zip(texts, judged, strict=True)]
        traffic = replace(log, classes=[name or in_judged.get(text, UNCLASSIFIED) for text, name in logged])

    counts = Counter(dict.fromkeys(judged, 0))
    for name, count in zip(traffic.classes, np.bincount(traffic.requests, minlength=len(traffic.texts)), strict=True):
        counts[name] += int(count)
    order = sorted(counts, key=lambda name: (name == UNCLASSIFIED, -counts[name], name))
    return Workload(traffic, log is not None, judged, {name: counts[name] / len(traffic.requests) for name in order})
