import numpy as np
import pytest

from evaluations.core.columns import dollars
from evaluations.core.cost import cost_parts
from evaluations.core.spec import CostSpec
from tests.core.made_up import arm, chunk, codes, noisy, report_of

NONE = np.empty(0)


@pytest.mark.parametrize(("replicas", "expected"), [(1, 0.42), (3, 1.10)])
def test_replicas_are_paid_for_all_month(replicas, expected):
    prices = CostSpec(usd_per_1k_queries=0.08, usd_per_replica_hour=1.01, replicas=replicas)
    assert cost_parts(prices, NONE, 2_168_000).total == pytest.approx(expected, abs=0.0005)


def test_pairs_are_priced_as_reported():
    assert cost_parts(CostSpec(usd_per_1k_pairs=0.02), np.array([50, 50, 20]), None).total == pytest.approx(0.8)


def test_a_billing_step_rounds_each_request_up():
    prices = CostSpec(usd_per_1k_pairs=0.02, pairs_step=100)
    assert cost_parts(prices, np.array([0, 25, 100, 101]), None).total == pytest.approx(2.0)


@pytest.mark.parametrize("prices", [{"usd_per_1k_pairs": 1}, {"usd_per_replica_hour": 1}])
def test_a_price_with_nothing_to_apply_it_to_is_unknown_not_free(prices):
    report = report_of(arm("A", noisy(0.5), 10, cost=prices))
    assert report.arms[0].usd_per_1k is None
    assert "cost_unknown" in codes(report)


def test_answers_that_leave_out_their_pairs_are_reported():
    samples = chunk([10] * 4, pairs=np.array([50, np.nan, 30, np.nan], np.float32))
    report = report_of(arm("A", noisy(0.5), [samples]))
    assert report.arms[0].pairs_per_query == 40
    assert "pairs_missing" in codes(report)


@pytest.mark.parametrize(
    ("value", "text"), [(0, "$0.00"), (0.08, "$0.08"), (0.0156, "$0.016"), (0.0004, "$0.0004"), (1234.5, "$1,234.50")]
)
def test_a_small_price_is_not_written_as_free(value, text):
    assert dollars(value) == text
