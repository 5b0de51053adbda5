"""An arm's latency figures, from its raw samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluations.core.breakdown import breakdowns, stage_percentiles
from evaluations.core.columns import PERCENTILES
from evaluations.core.percentiles import percentile, percentile_interval
from evaluations.core.queueing import never_settled
from evaluations.core.report import Window
from evaluations.core.samples import Chunk, joined
from evaluations.core.spec import LoadSpec

SENDER_CPU_LIMIT = 0.95
SENDER_LAG_FLOOR_MS = 25.0

SENDER_BEHIND = "the sender fell behind"
QUEUE_GROWING = "its queue was still growing"
AMONG_FAILURES = "it falls among the failed requests"
NEVER_FIRST = "it never had the first turn at a shared cache"


class ArmSamples:
    """All of one arm's blocks, end to end."""

    def __init__(self, chunks: Sequence[Chunk], load: LoadSpec, first_turns_only: bool = False) -> None:
        self.chunks, self.load = chunks, load
        self.latency_ms = np.concatenate([chunk.latency_ms(load.timeout_ms) for chunk in chunks])
        self.failed = joined(chunks, "failure") > 0
        self.everything = np.ones(len(self.failed), dtype=bool)
        self._windows = {"all": self.everything}
        if load.mode == "replay" and (busy := joined(chunks, "busy")).any():
            self._windows["busy_hour"] = busy
        self.tested = self._windows.get(load.slo_window, self.everything)
        """The requests whose percentiles the row shows and the limits test."""
        self._never_first = False
        if first_turns_only:
            first = self.tested & (joined(chunks, "turn") == 0)
            self._never_first = not first.any()
            if first.any():
                self.tested = self._windows["first_turns"] = first

    def figures(self) -> dict[str, Any]:
        """The latency fields of the arm's row."""
        windows = {name: self.window(chosen) for name, chosen in self._windows.items()}
        tested = self.latency_ms[self.tested]
        figures = windows["all"].model_dump(exclude=set(PERCENTILES))
        for name, share in PERCENTILES.items():
            figures[name] = percentile(tested, share)
            figures[name.replace("_ms", "_interval_ms")] = percentile_interval(tested, share, self.load.timeout_ms)
        return figures | {
            "tested_requests": len(tested),
            "doubts": self.doubts(),
            "windows": windows,
            "stages": stage_percentiles(self.chunks, self.tested),
            "breakdown": breakdowns(self.chunks, self.tested),
            "send_lag_p99_ms": percentile(joined(self.chunks, "lag_ms"), 0.99),
            "sender_cpu": self._sender_cpu(),
        }

    @property
    def pairs(self) -> NDArray[np.float32]:
        """For each whole answer, the pairs it reported or NaN."""
        return joined(self.chunks, "pairs")[~self.failed]

    def window(self, chosen: NDArray[np.bool_]) -> Window:
        # Each request stands for the time until the next, so any subset has a rate.
        gaps = np.concatenate([np.diff(chunk.at, append=chunk.seconds) for chunk in self.chunks])
        seconds = sum(chunk.seconds for chunk in self.chunks) if chosen.all() else float(gaps[chosen].sum())
        in_flight_ms = (joined(self.chunks, "elapsed_ms") - joined(self.chunks, "lag_ms"))[chosen].sum(dtype=np.float64)
        count = int(chosen.sum())
        return Window(
            requests=count,
            rate=count / seconds if seconds > 0 else None,
            concurrency=float(in_flight_ms) / 1000 / seconds if seconds > 0 else None,
            error_rate=float(self.failed[chosen].mean()),
            **{name: percentile(self.latency_ms[chosen], share) for name, share in PERCENTILES.items()},
        )

    def doubts(self) -> dict[str, str]:
        lag, times = joined(self.chunks, "lag_ms")[self.tested], self.latency_ms[self.tested]
        late = [
            name
            for name, share in PERCENTILES.items()
            if percentile(lag, share) > max(SENDER_LAG_FLOOR_MS, 0.1 * percentile(times, share))
        ]
        if "p95_ms" in late or self._sender_cpu() > SENDER_CPU_LIMIT:
            return dict.fromkeys(PERCENTILES, SENDER_BEHIND)
        if self.load.mode != "concurrency" and never_settled(self.chunks):
            return dict.fromkeys(PERCENTILES, QUEUE_GROWING)
        if self._never_first:
            return dict.fromkeys(PERCENTILES, NEVER_FIRST)
        # Without this, a time-out shorter than the SLO would let a failing arm meet it.
        failed = float(self.failed[self.tested].mean())
        among_failures = {name: AMONG_FAILURES for name, share in PERCENTILES.items() if failed > 1 - share + 1e-12}
        return dict.fromkeys(late, SENDER_BEHIND) | among_failures

    def _sender_cpu(self) -> float:
        return float(np.average([chunk.sender_cpu for chunk in self.chunks], weights=list(map(len, self.chunks))))
