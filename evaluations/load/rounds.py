"""The latency job: a warm-up, then the plan in rounds."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from evaluations.core.queueing import still_climbing
from evaluations.core.samples import Chunk
from evaluations.load.conductor import Conductor, Keep
from evaluations.load.plan import Plan
from evaluations.load.schedule import Stream

FIRST_BLOCK_SECONDS = 10.0
FEWEST_ROUNDS = 4
"""With fewer, a slow spell could fall on one arm alone."""
ROUNDS_REMEMBERED = 8
CLOSED_LOOP_FILLS = 10
"""A closed loop runs under its concurrency while it drains, so a block holds this many times as many requests."""


class Blocks:
    """Cuts the measured stream into the slices that the arms take in turn."""

    def __init__(self, plan: Plan, arms: int) -> None:
        self._stream, self._load, self._arms = plan.measured, plan.load, arms
        self._fewest = -(-FEWEST_ROUNDS // arms) * arms
        total = self._stream.seconds
        # A whole number of rotations puts every arm in every place equally often.
        rounds = max(self._fewest, round(total / FIRST_BLOCK_SECONDS / arms) * arms)
        self.seconds = self._load.block_seconds or total / rounds

    def lengthen(self) -> bool:
        longer = min(2 * self.seconds, self._stream.seconds / self._fewest)
        if self._load.block_seconds or longer <= self.seconds:
            return False
        self.seconds = longer
        return True

    def __iter__(self) -> Iterator[Stream]:
        stream, load = self._stream, self._load
        if load.mode == "concurrency" and load.interleave != "split":
            rounds = max(1, min(2 * self._fewest, len(stream) // (CLOSED_LOOP_FILLS * load.concurrency)))
            edges = np.linspace(0, len(stream), rounds + 1).astype(int)
            yield from (stream[edges[place] : edges[place + 1]] for place in range(rounds))
        elif load.interleave != "blocks" or self._arms == 1:
            yield stream
        else:
            at, total, first, edge = stream.at, stream.seconds, 0, 0.0
            while first < len(stream):
                edge += self.seconds
                # A short last block would end before its queue had built.
                last = len(stream) if total - edge < self.seconds / 2 else int(np.searchsorted(at, edge))
                if last > first:
                    yield stream[first:last]
                first = last


def measure_latency(conductor: Conductor, plan: Plan, keep: Keep) -> None:
    conductor.warm_up(plan.warmup, plan.load)
    names = [arm.client.name for arm in conductor.arms]
    blocks = Blocks(plan, len(names))
    recent: deque[Chunk] = deque(maxlen=ROUNDS_REMEMBERED * len(names))
    for number, stream in enumerate(blocks):
        chunks = conductor.send_round(stream, plan.load, number)
        keep(chunks)
        recent += chunks
        climbing = {name for name in names if still_climbing([chunk for chunk in recent if chunk.arm == name])}
        # Every worker must cut the stream in the same places, so one's wish for longer blocks counts for all.
        if conductor.peers.meet(climbing)[1] and blocks.lengthen():
            recent.clear()
