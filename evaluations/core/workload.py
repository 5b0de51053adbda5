"""Joins the judged set to the traffic: which class each query is in, and each class's share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evaluations.core.folding import folded
from evaluations.core.judged import Query
from evaluations.core.spec import ClassRule
from evaluations.core.traffic import Traffic

UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class Workload:
    traffic: Traffic
    """The log, or the judged queries standing in for one, with every class filled in."""
    from_log: bool
    query_classes: list[str]
    """The class of each judged query."""
    judged_keys: dict[int, str]
    """For each of the traffic's texts that is also a judged query, to the letter, that query's key."""
    shares: dict[str, float]
    """Every class, largest first and the unclassified last. The shares add to 1."""


def build_workload(queries: Sequence[Query], log: Traffic | None, rules: Sequence[ClassRule] = ()) -> Workload:
    """A query with no class takes that of the same text on the other side, else that of the first rule it meets."""
    spellings = {"": "", UNCLASSIFIED: ""}

    def spelled(name: str) -> str:
        return spellings.setdefault(folded(name), name)

    def by_rule(text: str) -> str:
        return next((spelled(rule.name) for rule in rules if rule.applies_to(text)), "") or UNCLASSIFIED

    judged = [spelled(query.query_class) for query in queries]
    if log is None:
        judged = [name or by_rule(folded(query.text)) for query, name in zip(queries, judged, strict=True)]
        traffic = Traffic([query.text for query in queries], judged, np.arange(len(queries), dtype=np.int32))
    else:
        texts = [folded(query.text) for query in queries]
        logged = [(folded(text), spelled(name)) for text, name in zip(log.texts, log.classes, strict=True)]
        in_judged = {text: name for text, name in zip(texts, judged, strict=True) if name}
        in_log = {text: name for text, name in logged if name}
        judged = [name or in_log.get(text) or by_rule(text) for text, name in zip(texts, judged, strict=True)]
        traffic = replace(log, classes=[name or in_judged.get(text) or by_rule(text) for text, name in logged])

    counts = Counter(dict.fromkeys(judged, 0))
    for name, count in zip(traffic.classes, np.bincount(traffic.requests, minlength=len(traffic.texts)), strict=True):
        counts[name] += int(count)
    order = sorted(counts, key=lambda name: (name == UNCLASSIFIED, -counts[name], name))
    keys = {query.text: query.key for query in queries}
    judged_keys = {place: keys[text] for place, text in enumerate(traffic.texts) if text in keys}
    shares = {name: counts[name] / len(traffic.requests) for name in order}
    return Workload(traffic, log is not None, judged, judged_keys, shares)
