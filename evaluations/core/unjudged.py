"""How much of a report rests on results that nobody has judged, and whether judging them could change the winner."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from evaluations.core.columns import SERVING_COLUMNS, percent
from evaluations.core.facts import RunFacts
from evaluations.core.judged import Rankings
from evaluations.core.measures import parse_measure, score_rankings
from evaluations.core.paired import SAME
from evaluations.core.report import ArmRow, Report
from evaluations.core.wording import counted, named

USUAL_DEPTH, DEEPEST = 10, 100


@dataclass(frozen=True)
class Outlook:
    depth: int
    pooled: int
    """Distinct pairs of a query and a document in any arm's top results."""
    unjudged: int
    by_arm: dict[str, int]
    rivals: list[str]
    """The arms that would reach the winner if the unjudged results went their way."""
    at_depth: bool
    """Whether the objective reads no deeper than the pool."""


def pool_depth(report: Report) -> int:
    cutoff = None if report.column(report.objective).is_own else parse_measure(report.objective).cutoff
    return min(cutoff or USUAL_DEPTH, DEEPEST)


def traffic_weights(facts: RunFacts, keys: list[str]) -> dict[str, float]:
    """Each class's share of the traffic, divided among these queries."""
    of_key = dict(zip((query.key for query in facts.queries), facts.workload.query_classes, strict=True))
    sizes = Counter(of_key[key] for key in keys)
    return {key: facts.workload.shares[of_key[key]] / sizes[of_key[key]] for key in keys}


def outlook(report: Report, facts: RunFacts, rankings: Mapping[str, Rankings], top_grade: float) -> Outlook:
    depth = pool_depth(report)
    pooled = {
        arm: {(key, doc) for key, ids in of_arm.items() for doc in ids[:depth]} for arm, of_arm in rankings.items()
    }
    every = set().union(*pooled.values())
    unjudged = {(key, doc) for key, doc in every if doc not in facts.grades.get(key, ())}
    is_own = report.column(report.objective).is_own
    rivals = []
    if report.winner and unjudged and not is_own:
        others = (row for row in report.arms if row.name != report.winner and _labels_could_admit(row))
        rivals = [row.name for row in others if _best_lead(report, facts, rankings, row.name, top_grade) > -SAME]
    at_depth = is_own or parse_measure(report.objective).cutoff == depth
    return Outlook(
        depth, len(every), len(unjudged), {arm: len(its & unjudged) for arm, its in pooled.items()}, rivals, at_depth
    )


def _labels_could_admit(row: ArmRow) -> bool:
    return not row.failed and row.objective is not None and not set(row.missed) & set(SERVING_COLUMNS)


def filled_gaps(
    known: Mapping[str, float], rival: list[str], other: list[str], depth: int, top: float
) -> list[dict[str, float]]:
    """Three ways to grade a query's unjudged results, of which one suits the rival best."""
    its, theirs = ({doc: rank for rank, doc in reversed(list(enumerate(ids[:depth])))} for ids in (rival, other))
    # Where the rival ranks it higher; where it does not rank it lower; and everywhere.
    gaps = {doc: its.get(doc, depth) - theirs.get(doc, depth) for doc in its | theirs if doc not in known}
    return [{doc: top if behind < bar else 0 for doc, behind in gaps.items()} for bar in (0, 1, math.inf)]


def _best_lead(report: Report, facts: RunFacts, rankings: Mapping[str, Rankings], rival: str, top: float) -> float:
    """The rival's lead over the winner, with each query's gaps filled in whichever of three ways suits it best.

    These are scenarios and not a bound, since a new label also changes the query's ideal ranking.
    """
    depth, arms = pool_depth(report), [rankings.get(name, {}) for name in (rival, report.winner or "")]
    keys = [
        query.key for query in facts.queries if facts.grades.get(query.key) or any(arm.get(query.key) for arm in arms)
    ]
    measure = parse_measure(report.objective)
    scenarios: list[list[dict[str, float]]] = [[], [], []]
    for key in keys:
        known = facts.grades.get(key, {})
        ways = filled_gaps(known, arms[0].get(key, []), arms[1].get(key, []), depth, top)
        # A grade of 0 counts for no more than a gap does, and most grades are 0.
        counting = known if measure.kind == "judged" else {doc: grade for doc, grade in known.items() if grade > 0}
        for filled, gaps in zip(scenarios, ways, strict=True):
            filled.append(counting | gaps)

    def scores(grades: list[dict[str, float]], arm: Rankings) -> np.ndarray:
        ranked, spec = [arm.get(key, [])[: measure.cutoff] for key in keys], facts.spec
        scored = score_rankings(grades, ranked, [report.objective], relevant_from=spec.relevant_from, gain=spec.gain)
        return scored.values[report.objective]

    leads = np.max([scores(grades, arms[0]) - scores(grades, arms[1]) for grades in scenarios], axis=0)
    weights = list(traffic_weights(facts, keys).values()) if report.weighting == "traffic" else None
    return float(np.average(leads, weights=weights))


def describe_outlook(report: Report, seen: Outlook) -> list[str]:
    """A headline, and the sentences under it."""
    if not seen.pooled:
        return ["There are no results to judge."]
    if not seen.unjudged:
        return [f"Every result in the arms' top {seen.depth} has a label."]
    share = percent(seen.unjudged / seen.pooled)
    results = counted(seen.unjudged, "result has", "results have")
    gap = f"{results} no label, {share} of those in the arms' top {seen.depth}. An unjudged result earns nothing."
    limited = any(name not in SERVING_COLUMNS and not report.column(name).is_own for name in report.limits)
    caveats = ["Labels could also move an arm across a limit on relevance."] * limited
    if not report.winner:
        return ["Labels are needed." if not report.method.queries else "Some results are unjudged.", gap, *caveats]
    if report.column(report.objective).is_own:
        return ["The objective does not rest on labels.", gap, *caveats]
    if seen.rivals:
        could = f"If those went their way, {named(seen.rivals, most=8)} could overtake {report.winner}."
        return ["More labels could change the winner.", gap, could]
    caveats += [f"This looks no deeper than the top {seen.depth}, though the objective does."] * (not seen.at_depth)
    holds = f"Even if they went a rival's way, {report.winner} would stay ahead of every arm within the limits."
    return ["Labelling the rest is unlikely to change the winner.", gap, holds, *caveats]
