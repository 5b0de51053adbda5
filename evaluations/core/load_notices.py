"""Warnings about how far the latency figures can be trusted."""

from collections.abc import Iterator, Sequence

from evaluations.core.columns import number, percent
from evaluations.core.cost import HOURS_A_MONTH
from evaluations.core.facts import RunFacts
from evaluations.core.latency import QUEUE_GROWING, SENDER_BEHIND
from evaluations.core.report import ArmRow, Notice
from evaluations.core.wording import listed

ENOUGH_FOR_P95 = 1000
ENOUGH_FOR_P99 = 5000


def mean_rate(monthly_queries: int) -> float:
    return monthly_queries / (HOURS_A_MONTH * 3600)


def why_provisional(facts: RunFacts) -> str | None:
    """Latency belongs to a load: say when the load that was sent does not stand for the real one."""
    load, log, monthly = facts.spec.load, facts.log, facts.spec.traffic.monthly_queries
    if log is None:
        return "the judged queries were sent in place of a traffic log"
    if load.mode == "replay" and monthly and log.times is not None:
        span = max(float(log.times[-1] - log.times[0]) + log.resolution, 1.0)
        share = len(log.times) / span * load.scale / mean_rate(monthly)
        if share < 0.5:
            return (
                f"the replay carries only {percent(share)} of the monthly volume, so the log looks like a sample "
                f"(load.scale: {load.scale / share:.3g} would match it)"
            )
    return None


def load_notices(facts: RunFacts, rows: Sequence[ArmRow]) -> Iterator[Notice]:
    timed = [row for row in rows if row.requests and not row.stopped]
    if not timed:
        return
    load = facts.spec.load
    if names := [row.name for row in timed if SENDER_BEHIND in row.doubts.values()]:
        yield Notice(
            code="sender_bottleneck",
            message=f"The sender could not keep up while timing {listed(names)}, so those latencies describe the "
            "sender as much as the arm, and meet no limit. Lower the load, or give the worker a core of its own.",
        )
    if names := [row.name for row in timed if QUEUE_GROWING in row.doubts.values()]:
        yield Notice(
            code="queue_growing",
            message=f"Latency was still climbing when the load on {listed(names)} ended, so those percentiles are "
            "only lower bounds and meet no limit. The load is more than the arm can serve, or the blocks are too "
            "short for its queue to settle.",
        )
    if reason := why_provisional(facts):
        yield Notice(code="provisional_latency", message=f"The latency figures are provisional: {reason}.")
    if load.mode == "concurrency":
        yield Notice(
            code="closed_loop",
            message="This was a closed loop: a slow arm is sent fewer requests, so stalls are under-counted. "
            "Use mode: rate or replay to test an SLO.",
        )
    yield from _rate(facts, timed)
    yield from _sample_size(facts, timed)


def _rate(facts: RunFacts, timed: Sequence[ArmRow]) -> Iterator[Notice]:
    load, monthly = facts.spec.load, facts.spec.traffic.monthly_queries
    lowest = min((row.rate for row in timed if row.rate), default=None)
    if lowest and load.interleave == "split" and len(timed) > 1:
        yield Notice(
            code="split_load",
            message=f"The requests were dealt among the arms, so each saw only about {number(lowest)} a second. "
            "An arm with a back end of its own would queue more under the full load.",
        )
    elif lowest and monthly and load.mode != "replay" and lowest < 0.9 * mean_rate(monthly):
        yield Notice(
            code="light_load",
            message=f"Latency was measured at {number(lowest)} requests a second, but the monthly volume averages "
            f"{number(mean_rate(monthly))}. Production may be slower.",
        )


def _sample_size(facts: RunFacts, timed: Sequence[ArmRow]) -> Iterator[Notice]:
    window = facts.spec.load.slo_window
    fewest = min(row.windows.get(window, row.windows["all"]).requests for row in timed)
    where = " in the busy hour" if window == "busy_hour" and window in timed[0].windows else ""
    if fewest < ENOUGH_FOR_P99:
        rough = f"p99 is rough: a steady one takes {ENOUGH_FOR_P99:,}"
        if fewest < ENOUGH_FOR_P95:
            rough = f"p95 and p99 are rough: steady ones take {ENOUGH_FOR_P95:,} and {ENOUGH_FOR_P99:,}"
        yield Notice(code="few_samples", message=f"With {fewest:,} timed requests an arm{where}, {rough}.")
