"""How a job tells its progress and hears that it must stop, across threads."""

import asyncio
import threading
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

import uvloop

Result = TypeVar("Result")


class Stopped(Exception):
    """The job was told to stop before it was done."""


@dataclass
class Control:
    total: int = 0
    done: int = 0
    stop: threading.Event = field(default_factory=threading.Event)

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run `work` on a loop of its own, dropping whatever is in flight once `stop` is set."""

        async def watched() -> Result:
            task = asyncio.ensure_future(work)
            while not task.done():
                if self.stop.is_set():
                    task.cancel()
                    await asyncio.wait([task])
                    raise Stopped
                await asyncio.wait([task], timeout=0.1)
            return task.result()

        return uvloop.run(watched())
