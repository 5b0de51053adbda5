"""Fills in a report's relevance from the per-query scores, for its objective, weighting and baseline."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from evaluations.core.columns import OwnColumn
from evaluations.core.paired import (
    SIGNIFICANCE,
    Floats,
    changes_from,
    compare,
    holm,
    more_queries,
    paired_test,
    summarise,
)
from evaluations.core.query_scores import QueryScores
from evaluations.core.report import ArmRow, ClassRow, Comparison, Notice, Report, Summary
from evaluations.core.wording import listed, queries


class Scorecard:
    """One column's scores for the arms that have it, on the queries that count for it."""

    def __init__(self, report: Report, scores: QueryScores, name: str) -> None:
        self.column, self._report, self.all_queries = report.column(name), report, len(scores.keys)
        whole = {row.name: values for row in report.arms if (values := scores.values(row.name, name)) is not None}
        self.indices = np.flatnonzero(~np.isnan(next(iter(whole.values()), np.empty(0))))
        """The places of those queries in the `QueryScores`."""
        self.by_arm = {arm: values[self.indices] for arm, values in whole.items()}
        self._classes = report.arms[0].classes
        place = {each.name: number for number, each in enumerate(self._classes)}
        self.of_query = np.array([place[each] for each in scores.classes], dtype=np.intp)[self.indices]
        """The place of each query's class in a row's classes."""

    @cached_property
    def span(self) -> tuple[float, float]:
        """A measure runs from 0 to 1. An own column runs from its least value to its greatest, in any arm."""
        if not self.column.is_own or not self.by_arm:
            return 0, 1
        together = np.concatenate(list(self.by_arm.values()))
        return float(together.min()), float(together.max())

    @cached_property
    def traffic_weights(self) -> Floats | None:
        """Each class's share of the traffic, divided among its queries. Classes with no query are left out."""
        shares = np.array([each.share for each in self._classes])
        weights = shares[self.of_query] / np.bincount(self.of_query, minlength=len(shares))[self.of_query]
        return weights / weights.sum() if weights.any() else None

    @cached_property
    def weights(self) -> Floats | None:
        """The weights that decide. They add to 1, and are unknown if no query stands for any of the traffic."""
        if self._report.weighting == "traffic":
            return self.traffic_weights
        return np.full(len(self.indices), 1 / len(self.indices)) if len(self.indices) else None

    def mean_of(self, scores: Floats | None, weighted: bool = False) -> float | None:
        if scores is None or (weighted and self.traffic_weights is None):
            return None
        return float(np.average(scores, weights=self.traffic_weights if weighted else None))

    def summary(self, arm: str) -> Summary | None:
        scores = self.by_arm.get(arm)
        return None if scores is None else summarise(scores, self.mean_of(scores, weighted=True), self.span[1])

    def p_value(self, one: str, other: str) -> float | None:
        if self.weights is None:
            return None
        counts = self.weights > 0
        return paired_test(changes_from(self.by_arm[one], self.by_arm[other])[counts], self.weights[counts]).p_value

    def comparison(self, scores: Floats, baseline: str) -> Comparison | None:
        if self.weights is None or baseline not in self.by_arm:
            return None
        base, counts = self.by_arm[baseline], self.weights > 0
        every = compare(scores, base, sign=self.column.sign)
        if self._report.weighting == "plain":
            return every
        # Counts and percentiles describe the queries as they are; only what adds up to the mean is weighted.
        weighted = compare(scores[counts], base[counts], self.weights[counts], self.column.sign)
        return weighted.model_copy(update=every.model_dump(include={"wins", "ties", "losses", "changes"}))

    def against(self, baseline: str) -> dict[str, Comparison]:
        """Every other arm's comparison, corrected for how many there are."""
        compared = {
            arm: comparison
            for arm, scores in self.by_arm.items()
            if arm != baseline and (comparison := self.comparison(scores, baseline))
        }
        adjusted = holm({arm: each.p_value for arm, each in compared.items() if each.p_value is not None})
        for arm, each in compared.items():
            each.adjusted_p_value = adjusted.get(arm)
            if adjusted.get(arm, 0) >= SIGNIFICANCE:
                each.more_queries = more_queries(each.p_value, len(self.indices), len(adjusted))
        return compared

    @cached_property
    def members(self) -> list[np.ndarray]:
        """For each class, the places of its queries in this card's arrays."""
        return [np.flatnonzero(self.of_query == place) for place in range(len(self._classes))]

    def class_rows(self, rows: list[ClassRow], scores: Floats | None) -> list[ClassRow]:
        base = self.by_arm.get(self._report.baseline)
        changes = None if scores is None or base is None else changes_from(scores, base)
        filled = []
        for row, members in zip(rows, self.members, strict=True):
            figures = dict.fromkeys(("objective", "delta", "interval", "p_value", "loss"))
            if scores is not None and len(members):
                figures["objective"] = float(scores[members].mean())
                if changes is not None:
                    test = paired_test(changes[members])
                    figures |= test._asdict() | {"loss": 0.0 - self.column.sign * test.delta}
            filled.append(row.model_copy(update=figures))
        return filled


def with_scores(report: Report, scores: QueryScores) -> Report:
    """A copy with every figure that rests on the per-query scores made anew. It still has to be decided."""
    names = dict.fromkeys([*report.arms[0].metrics, *(each.name for each in report.columns)])
    cards = {name: Scorecard(report, scores, name) for name in names}
    deciding = cards[report.objective]
    against = deciding.against(report.baseline)
    p_values: dict[str, dict[str, float]] = {row.name: {} for row in report.arms}
    for one, other in combinations(deciding.by_arm, 2):
        if (p_value := deciding.p_value(one, other)) is not None:
            p_values[one][other] = p_values[other][one] = p_value

    def filled(row: ArmRow) -> ArmRow:
        weighted = cards if report.weighting == "traffic" else {}
        return row.model_copy(
            update={
                "metrics": {name: card.mean_of(card.by_arm.get(row.name)) for name, card in cards.items()},
                "weighted_metrics": {
                    name: card.mean_of(card.by_arm.get(row.name), weighted=True) for name, card in weighted.items()
                },
                "objective": deciding.summary(row.name),
                "vs_baseline": against.get(row.name),
                "p_values": p_values[row.name],
                "classes": deciding.class_rows(row.classes, deciding.by_arm.get(row.name)),
            }
        )

    columns = [_measured(each, cards[each.name]) for each in report.columns]
    warnings = [each for each in report.warnings if each.code != "column_gaps"]
    if report.status == "finished":
        warnings += [notice for each in columns for notice in _gaps(report, cards[each.name])]
    return report.model_copy(update={"arms": list(map(filled, report.arms)), "columns": columns, "warnings": warnings})


def _measured(own: OwnColumn, card: Scorecard) -> OwnColumn:
    largest = max((abs(float(scores.mean())) for scores in card.by_arm.values()), default=1)
    least, most = card.span
    return own.model_copy(update={"queries": len(card.indices), "least": least, "most": most, "largest_mean": largest})


def _gaps(report: Report, card: Scorecard) -> Iterator[Notice]:
    label = card.column.label
    if lacking := [row.name for row in report.arms if row.name not in card.by_arm]:
        message = f"{label} is unknown for {listed(lacking)}: too few of the queries have a value."
        yield Notice(code="column_gaps", message=message)
    if 0 < len(card.indices) < report.method.queries:
        yield Notice(
            code="column_gaps",
            message=f"{label} rests on {len(card.indices):,} of the {queries(report.method.queries)}: one that lacks "
            "a value for any arm is left out for all.",
        )
