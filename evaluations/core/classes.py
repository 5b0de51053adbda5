"""Who gained and who paid: an arm's figures for each query class."""

from collections.abc import Sequence

import numpy as np

from evaluations.core.facts import RunFacts
from evaluations.core.latency import ArmSamples
from evaluations.core.paired import compare
from evaluations.core.percentiles import percentile, percentile_interval
from evaluations.core.report import ClassRow
from evaluations.core.samples import joined


def class_rows(facts: RunFacts, arm: str, samples: ArmSamples | None) -> list[ClassRow]:
    shares = facts.workload.shares
    code = {name: place for place, name in enumerate(shares)}
    of_query = np.array([code[query.query_class] for query in facts.scored_queries])
    scores, baseline = facts.objective_scores(arm), facts.objective_scores(facts.spec.baseline_name)
    if samples:
        of_text = np.array([code[name] for name in facts.workload.traffic.classes])
        of_request = of_text[joined(samples.chunks, "query")][samples.tested]
        latency_ms = samples.latency_ms[samples.tested]

    rows = []
    for name, share in shares.items():
        members = of_query == code[name]
        row = ClassRow(name=name, share=share, queries=int(members.sum()))
        if scores is not None and row.queries:
            row.objective = float(scores[members].mean())
            if baseline is not None:
                comparison = compare(scores[members], baseline[members])
                row.delta, row.interval = comparison.delta, comparison.interval
        if samples:
            times = latency_ms[of_request == code[name]]
            row.requests = len(times)
            row.p95_ms = percentile(times, 0.95) if len(times) else None
            row.p95_interval_ms = percentile_interval(times, 0.95, samples.load.timeout_ms)
        rows.append(row)
    return rows


def traffic_weighted_mean(rows: Sequence[ClassRow]) -> float | None:
    """Class means weighted by share, over the classes that have labels."""
    known = [(row.objective, row.share) for row in rows if row.objective is not None]
    total = sum(share for _, share in known)
    return sum(mean * share for mean, share in known) / total if total else None
