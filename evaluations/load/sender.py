"""Sends one block of requests and waits for the last answer."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from time import perf_counter

from evaluations.core.samples import Chunk
from evaluations.core.spec import LoadSpec
from evaluations.engines.control import Control
from evaluations.load.lane import Arm, Lane
from evaluations.load.schedule import Stream

TIMER_STEP = 0.001
"""The loop's timers count whole milliseconds; a shorter sleep would spin."""
BURST = 32
"""A sender that is behind still stops to read answers after this many sends."""


class Sender:
    def __init__(self, load: LoadSpec, texts: list[str], control: Control) -> None:
        self._load, self._texts, self._control = load, texts, control

    async def send_block(self, arms: Sequence[Arm], stream: Stream, block: int, turn: int = 0) -> list[Chunk]:
        """Send the stream to all of `arms` at once, or deal it among them if the load is split."""
        lanes = [Lane(arm, stream, self._texts, self._control) for arm in arms]
        closed = self._load.mode == "concurrency"
        started, cpu, start = time.time(), time.thread_time(), perf_counter()
        async with asyncio.TaskGroup() as tasks:
            if closed:
                self._start_loops(tasks, lanes, len(stream), turn)
            else:
                await self._keep_schedule(tasks, lanes, stream, start, turn)
        busy = (time.thread_time() - cpu) / (perf_counter() - start)

        chunks = []
        for lane in lanes:
            if closed or lane.arm.stopped:
                seconds = (lane.last_ended if closed else lane.last_sent) - start
            else:
                seconds = max(stream.seconds, lane.last_sent - start)
            chunks.append(lane.chunk(block, start, started, seconds, busy))
        return [chunk for chunk in chunks if len(chunk)]

    async def _keep_schedule(
        self, tasks: asyncio.TaskGroup, lanes: list[Lane], stream: Stream, start: float, first_turn: int
    ) -> None:
        """Never wait for an answer: users keep arriving while a server stalls."""
        orders = [lanes[place:] + lanes[:place] for place in range(len(lanes))]
        if self._load.interleave == "split":
            orders = [order[:1] for order in orders]
        for index, due in enumerate(map(float, stream.at + start)):
            while (wait := due - perf_counter()) > 0:  # noqa: ASYNC110 (a timer can fire early)
                await asyncio.sleep(max(wait, TIMER_STEP))
            for turn, lane in enumerate(orders[index % len(orders)], first_turn):
                if lane.arm.stopped:
                    self._control.done += 1
                    if all(each.arm.stopped for each in lanes):
                        return
                elif lane.in_flight >= self._load.max_in_flight:
                    lane.refuse(index, due, turn)
                else:
                    lane.in_flight += 1
                    tasks.create_task(lane.send(index, due, turn))
            if index % BURST == 0:
                await asyncio.sleep(0)

    def _start_loops(self, tasks: asyncio.TaskGroup, lanes: list[Lane], count: int, turn: int) -> None:
        async def loop(dealt_among: list[Lane], waiting: Iterator[int]) -> None:
            for index in waiting:
                lane = dealt_among[index % len(dealt_among)]
                if lane.arm.stopped:
                    self._control.done += 1
                else:
                    lane.in_flight += 1
                    await lane.send(index, perf_counter(), turn)

        groups = [lanes] if self._load.interleave == "split" else [[lane] for lane in lanes]
        pools = [(group, iter(range(count))) for group in groups]
        for _ in range(self._load.concurrency):
            for group, waiting in pools:
                tasks.create_task(loop(group, waiting))
