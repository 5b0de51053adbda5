"""An arm's latency figures, from its raw samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluations.core.columns import PERCENTILES
from evaluations.core.percentiles import percentile, percentile_interval
from evaluations.core.queueing import never_settled
from evaluations.core.report import Stage, Window
from evaluations.core.samples import Chunk, joined
from evaluations.core.spec import LoadSpec

SENDER_CPU_LIMIT = 0.92
SENDER_LAG_FLOOR_MS = 25.0

SENDER_BEHIND = "the sender fell behind"
QUEUE_GROWING = "its queue was still growing"
AMONG_FAILURES = "it falls among the failed requests"


class ArmSamples:
    """All of one arm's blocks, end to end."""

    def __init__(self, chunks: Sequence[Chunk], load: LoadSpec) -> None:
        self.chunks, self.load = chunks, load
        self.latency_ms = np.concatenate([chunk.latency_ms(load.timeout_ms) for chunk in chunks])
        self.failed = joined(chunks, "failure") > 0
        self.busy = joined(chunks, "busy")
        self.everything = np.ones(len(self.busy), dtype=bool)
        self.has_busy_hour = load.mode == "replay" and bool(self.busy.any())
        self.tested = self.busy if self.has_busy_hour and load.slo_window == "busy_hour" else self.everything
        """The requests whose percentiles the row shows and the limits test."""

    def figures(self) -> dict[str, Any]:
        """The latency fields of the arm's row."""
        whole, tested = self._window(self.everything), self.latency_ms[self.tested]
        lag = joined(self.chunks, "lag_ms")
        seconds = sum(chunk.seconds for chunk in self.chunks)
        in_flight_ms = float((joined(self.chunks, "elapsed_ms") - lag).sum(dtype=np.float64))
        return {
            "requests": whole.requests,
            "rate": whole.rate,
            "concurrency": in_flight_ms / 1000 / seconds if seconds else None,
            "error_rate": whole.error_rate,
            **{name: percentile(tested, share) for name, share in PERCENTILES.items()},
            **{
                name.replace("_ms", "_interval_ms"): percentile_interval(tested, share)
                for name, share in PERCENTILES.items()
            },
            "doubts": self._doubts(lag),
            "windows": {"all": whole, "busy_hour": self._window(self.busy)} if self.has_busy_hour else {"all": whole},
            "stages": self._stages(),
            "send_lag_p99_ms": percentile(lag, 0.99),
        }

    @property
    def pairs(self) -> NDArray[np.float32]:
        """For each whole answer, the pairs it reported or NaN."""
        return joined(self.chunks, "pairs")[~self.failed]

    def _window(self, chosen: NDArray[np.bool_]) -> Window:
        # Each request stands for the time until the next, so any subset has a rate.
        gaps = np.concatenate([np.diff(chunk.at, append=chunk.seconds) for chunk in self.chunks])
        seconds = sum(chunk.seconds for chunk in self.chunks) if chosen.all() else float(gaps[chosen].sum())
        count = int(chosen.sum())
        return Window(
            requests=count,
            rate=count / seconds if seconds > 0 else None,
            error_rate=float(self.failed[chosen].mean()),
            **{name: percentile(self.latency_ms[chosen], share) for name, share in PERCENTILES.items()},
        )

    def _stages(self) -> dict[str, Stage]:
        stages = {}
        for name in dict.fromkeys(name for chunk in self.chunks for name in chunk.stages):
            times = np.concatenate([chunk.stages[name] for chunk in self.chunks if name in chunk.stages])
            if len(times := times[~np.isnan(times)]):
                stages[name] = Stage(p50_ms=percentile(times, 0.5), p95_ms=percentile(times, 0.95))
        return stages

    def _doubts(self, lag: NDArray[np.float32]) -> dict[str, str]:
        late = percentile(lag, 0.95) > max(SENDER_LAG_FLOOR_MS, 0.1 * percentile(self.latency_ms, 0.95))
        if late or sender_cpu(self.chunks) > SENDER_CPU_LIMIT:
            return dict.fromkeys(PERCENTILES, SENDER_BEHIND)
        if self.load.mode != "concurrency" and never_settled(self.chunks):
            return dict.fromkeys(PERCENTILES, QUEUE_GROWING)
        # Without this, a time-out shorter than the SLO would let a failing arm meet it.
        failed = float(self.failed[self.tested].mean())
        return {name: AMONG_FAILURES for name, share in PERCENTILES.items() if failed > 1 - share + 1e-12}


def sender_cpu(chunks: Sequence[Chunk]) -> float:
    return float(np.average([chunk.sender_cpu for chunk in chunks], weights=[len(chunk) for chunk in chunks]))
