"""A search endpoint that costs almost nothing: every request gets the same 5 KB answer of ten hits.

python -m benchmarks.server DELAY_MS prints its address and serves until its standard input closes. For each line
that it reads, it prints the p99 of the time that it really held requests since the last, in milliseconds.
"""

import asyncio
import gc
import sys
from time import perf_counter

import orjson
import uvloop

TEXT = "A solid oak desk with two drawers, a cable tray and an oiled top that takes a knock without complaint. " * 4
HITS = [{"id": f"doc-{rank}", "title": f"Oak desk {rank}", "score": 1 / rank, "text": TEXT} for rank in range(1, 11)]
BODY = orjson.dumps({"hits": HITS, "rerank_pairs": 50, "took": 3})
ANSWER = (
    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nServer-Timing: retrieve;dur=1.5, rerank;dur=2.5\r\n"
    b"Content-Length: %d\r\n\r\n%b" % (len(BODY), BODY)
)
held: list[float] = []


class Endpoint(asyncio.Protocol):
    """Takes GET requests only, so a blank line ends each one."""

    def __init__(self, delay: float) -> None:
        self._delay, self._unread = delay, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport: asyncio.Transport = transport  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        *requests, self._unread = (self._unread + data).split(b"\r\n\r\n")
        for _ in requests:
            if self._delay:
                asyncio.get_running_loop().call_later(self._delay, self._answer_late, perf_counter())
            else:
                self._answer()

    def _answer_late(self, arrived: float) -> None:
        held.append(perf_counter() - arrived)
        self._answer()

    def _answer(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(ANSWER)


async def serve(delay: float) -> None:
    server = await asyncio.get_running_loop().create_server(lambda: Endpoint(delay), "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/search", flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        print(1000 * sorted(held)[int(0.99 * len(held))] if held else 0, flush=True)
        held.clear()


if __name__ == "__main__":
    gc.disable()
    uvloop.run(serve(float(sys.argv[1]) / 1000))
