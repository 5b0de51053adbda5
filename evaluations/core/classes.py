"""Who paid: an arm's latency and pairs for each query class. `scoring` adds who gained."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from evaluations.core.facts import RunFacts
from evaluations.core.latency import ArmSamples
from evaluations.core.percentiles import percentile, percentile_interval
from evaluations.core.report import ClassRow
from evaluations.core.samples import joined

MOST_ROUTED = 30
"""Classes past this many are too small to choose an arm for one by one, and are routed together."""


def route_of(class_places: NDArray[np.integer]) -> NDArray[np.integer]:
    return np.minimum(class_places, MOST_ROUTED)


def class_of_requests(facts: RunFacts, samples: ArmSamples) -> NDArray[np.int32]:
    """For each request, the place of its class among the shares."""
    place = {name: number for number, name in enumerate(facts.workload.shares)}
    return np.array([place[name] for name in facts.workload.traffic.classes], np.int32)[joined(samples.chunks, "query")]


def class_rows(facts: RunFacts, samples: ArmSamples | None, pairs_step: int = 1) -> list[ClassRow]:
    counts = Counter(query.query_class for query in facts.scored_queries)
    rows = [ClassRow(name=name, share=share, queries=counts[name]) for name, share in facts.workload.shares.items()]
    if not samples:
        return rows
    of_request = class_of_requests(facts, samples)
    billed = np.bincount(of_request[~samples.failed], np.nan_to_num(np.ceil(samples.pairs / pairs_step)), len(rows))
    answered = np.bincount(of_request[~samples.failed], minlength=len(rows))
    of_tested, latency_ms = of_request[samples.tested], samples.latency_ms[samples.tested]
    for place, row in enumerate(rows):
        times = latency_ms[of_tested == place]
        row.requests = len(times)
        row.p95_ms = percentile(times, 0.95) if len(times) else None
        row.p95_interval_ms = percentile_interval(times, 0.95, samples.load.timeout_ms)
        row.pairs_share = float(billed[place] / billed.sum()) if billed.any() and answered[place] else None
    return rows
