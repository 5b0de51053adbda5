"""Takes the arms through the plan in one shared window of time."""

import asyncio
import gc
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from evaluations.core.errors import InputError
from evaluations.core.queueing import still_climbing
from evaluations.core.samples import Chunk
from evaluations.engines.client import ArmClient
from evaluations.engines.control import Control
from evaluations.load.lane import Arm
from evaluations.load.plan import Plan
from evaluations.load.schedule import Stream
from evaluations.load.sender import Sender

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
        longer = min(2 * self.seconds, self._stream.seconds / FEWEST_ROUNDS)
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


@contextmanager
def _heap_frozen() -> Iterator[None]:
    """A full collection of a web application's heap pauses the sender for longer than most searches take."""
    gc.collect()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def measure_latency(
    clients: Sequence[ArmClient], plan: Plan, texts: list[str], control: Control, keep: Callable[[list[Chunk]], None]
) -> None:
    """Send the plan. `keep` is called after each round, outside the event loop, while nothing is being timed."""
    control.total = plan.requests
    arms, sender = [Arm(client) for client in clients], Sender(plan.load, texts, control)
    # A schedule was held to max_minutes when it was planned; a closed loop can only be held to it here.
    give_up_at = math.inf if plan.seconds else time.monotonic() + plan.load.max_minutes * 60

    async def send_round(stream: Stream, block: int) -> list[Chunk]:
        order = arms[block % len(arms) :] + arms[: block % len(arms)]
        groups = [[arm] for arm in order] if plan.load.interleave == "blocks" else [order]
        running = [group for group in groups if not all(arm.stopped for arm in group)]
        control.done += len(stream) * (len(groups) - len(running))
        chunks = []
        try:
            async with asyncio.timeout(None if plan.seconds else give_up_at - time.monotonic()):
                for turn, group in enumerate(running):
                    chunks += await sender.send_block(group, stream, block, turn)
        except TimeoutError:
            raise InputError(
                f"The closed loop was still running after max_minutes: {plan.load.max_minutes:g}. "
                "Lower load.requests or raise load.max_minutes."
            ) from None
        return chunks

    with control.loop(clients) as run, _heap_frozen():
        if len(plan.warmup):
            run(send_round(plan.warmup, 0))
            for arm in arms:
                # An arm is stopped only on failures that the report can show.
                arm.streak, arm.stopped = 0, False
        blocks = Blocks(plan, len(arms))
        recent: deque[Chunk] = deque(maxlen=ROUNDS_REMEMBERED * len(arms))
        for block, stream in enumerate(blocks):
            chunks = run(send_round(stream, block))
            keep(chunks)
            recent += chunks
            by_arm = ([chunk for chunk in recent if chunk.arm == client.name] for client in clients)
            if any(map(still_climbing, by_arm)) and blocks.lengthen():
                recent.clear()
