"""Catches an arm that stays fast by quietly serving worse results when it is busy."""

from collections import defaultdict

import numpy as np

from evaluations.core.facts import RunFacts
from evaluations.core.measures import score_rankings
from evaluations.core.paired import SIGNIFICANCE, compare
from evaluations.core.report import UnderLoad
from evaluations.core.samples import RANKS_KEPT

MEASURE = f"ndcg@{RANKS_KEPT}"
SMALLEST_DROP = 0.005


def quality_under_load(facts: RunFacts, arm: str) -> UnderLoad | None:
    """Score the timed answers to judged queries, against the same queries asked one at a time."""
    scored = facts.quality.get(arm)
    if not scored or not scored.values:
        return None
    idle = {
        query.key: score
        for query, score in zip(facts.scored_queries, scored.values[MEASURE], strict=True)
        if query.key not in scored.failures
    }
    answers: dict[tuple[str, tuple[str, ...]], int] = defaultdict(int)
    for chunk in facts.samples.get(arm, ()):
        kept, width = chunk.ranking >= 0, max(len(chunk.rankings), 1)
        pairs, counts = np.unique(chunk.query[kept].astype(np.int64) * width + chunk.ranking[kept], return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            if (key := facts.workload.judged_keys[pair // width]) in idle:
                answers[key, tuple(chunk.rankings[pair % width])] += count
    if not answers:
        return None

    grades, rankings = [facts.grades[key] for key, _ in answers], [ranking for _, ranking in answers]
    scores = score_rankings(grades, rankings, [MEASURE], gain=facts.spec.gain).values[MEASURE]
    place = {key: number for number, key in enumerate(dict.fromkeys(key for key, _ in answers))}
    of_answer, weights = [place[key] for key, _ in answers], np.array(list(answers.values()))
    loaded = np.bincount(of_answer, scores * weights) / np.bincount(of_answer, weights)
    unloaded = np.array([idle[key] for key in place])
    comparison = compare(loaded, unloaded)
    return UnderLoad(
        requests=int(weights.sum()),
        queries=len(place),
        mean=float(loaded.mean()),
        idle_mean=float(unloaded.mean()),
        delta=comparison.delta,
        interval=comparison.interval,
        worse=comparison.delta < -SMALLEST_DROP
        and comparison.p_value is not None
        and comparison.p_value < SIGNIFICANCE,
    )
