"""One arm's side of a block: sends its requests and keeps a sample of each."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np

from evaluations.core.samples import Chunk
from evaluations.engines.client import ArmClient
from evaluations.engines.control import Control
from evaluations.load.schedule import Stream

STOP_AT_STREAK = 50
STOP_AFTER_SECONDS = 2.0
"""At thousands of requests a second, 50 failures in a row can be a blip."""
MAX_STAGES = 20
MAX_REASONS = 100
OTHER_REASONS = "other failures"


@dataclass
class Arm:
    """What the sender remembers of an arm from block to block."""

    client: ArmClient
    streak: int = 0
    failing_since: float = 0.0
    stopped: bool = False

    def note(self, failed: bool, now: float) -> None:
        if not failed:
            self.streak = 0
            return
        if self.streak == 0:
            self.failing_since = now
        self.streak += 1
        if self.streak >= STOP_AT_STREAK and now - self.failing_since >= STOP_AFTER_SECONDS:
            self.stopped = True


class Lane:
    def __init__(self, arm: Arm, stream: Stream, texts: list[str], control: Control) -> None:
        self.arm, self.in_flight = arm, 0
        self._stream, self._texts, self._control = stream, texts, control
        size = len(stream)
        self._due = np.full(size, np.nan)
        self._turn = np.zeros(size, dtype=np.uint8)
        self._failure = np.zeros(size, dtype=np.uint8)
        self._lag_ms, self._elapsed_ms = np.zeros(size, dtype=np.float32), np.zeros(size, dtype=np.float32)
        self._pairs = np.full(size, np.nan, dtype=np.float32)
        self._stages: dict[str, np.ndarray] = {}
        self._reasons = {"": 0, OTHER_REASONS: 1}
        self.last_sent = self.last_ended = 0.0

    async def send(self, index: int, due: float, turn: int) -> None:
        """The caller has counted this request into `in_flight`."""
        self.last_sent = sent = perf_counter()
        answer = await self.arm.client.ask(self._texts[self._stream.query[index]])
        self.in_flight -= 1
        self._record(index, due, turn, sent, answer.ended, answer.failure)
        if answer.pairs is not None:
            self._pairs[index] = answer.pairs
        for name, milliseconds in answer.stages.items():
            if name not in self._stages:
                if len(self._stages) == MAX_STAGES:
                    continue
                self._stages[name] = np.full(len(self._stream), np.nan, dtype=np.float32)
            self._stages[name][index] = milliseconds

    def refuse(self, index: int, due: float, turn: int) -> None:
        """A request held back to spare the arm still counts against it: its user got no answer."""
        now = perf_counter()
        self._record(index, due, turn, now, now, "not sent: the arm already had max_in_flight requests unanswered")

    def _record(self, index: int, due: float, turn: int, sent: float, ended: float, failure: str | None) -> None:
        self._due[index], self._turn[index] = due, turn
        self._lag_ms[index], self._elapsed_ms[index] = (sent - due) * 1000, (ended - due) * 1000
        self.last_ended = ended
        if failure:
            known = failure in self._reasons or len(self._reasons) < MAX_REASONS
            self._failure[index] = self._reasons.setdefault(failure if known else OTHER_REASONS, len(self._reasons))
        self.arm.note(failure is not None, ended)
        self._control.done += 1

    def chunk(self, block: int, start: float, started: float, seconds: float, sender_cpu: float) -> Chunk:
        kept = ~np.isnan(self._due)
        return Chunk(
            arm=self.arm.client.name,
            block=block,
            started=started,
            seconds=seconds,
            query=self._stream.query[kept],
            busy=self._stream.busy[kept],
            turn=self._turn[kept],
            at=self._due[kept] - start,
            lag_ms=self._lag_ms[kept],
            elapsed_ms=self._elapsed_ms[kept],
            failure=self._failure[kept],
            pairs=self._pairs[kept],
            stages={name: times[kept] for name, times in self._stages.items()},
            reasons=list(self._reasons),
            sender_cpu=sender_cpu,
            stopped=self.arm.stopped,
        )
