"""The one place that sends a request to an arm. Every job uses it, so every job sends the same request."""

import asyncio
import errno
import os
import socket
import ssl
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from evaluations.core.content import Content
from evaluations.core.samples import ENGINE_STAGE
from evaluations.core.spec import ArmSpec
from evaluations.engines.connection import MAX_ANSWER_BYTES, Exchange, NotHttp, Pool, TooLarge
from evaluations.engines.mapping import BadAnswer, ResponseMapping, as_amount
from evaluations.engines.presets import effective
from evaluations.engines.server_timing import read_server_timing
from evaluations.engines.template import RequestTemplate, target

STATUS_HINTS = {
    401: "check the arm's headers and secrets",
    403: "check the arm's headers and secrets",
    404: "check the path in the arm's url",
    405: "check the arm's method",
}


@dataclass(slots=True)
class Answer:
    ended: float
    """When the last byte came or the request failed, on the `perf_counter` clock. Parsing is not the arm's time."""
    failure: str | None = None
    ids: list[str] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)
    pairs: float | None = None
    stages: dict[str, float] = field(default_factory=dict)
    columns: dict[str, float] | None = None
    documents: dict[str, Content] | None = None


class ArmClient:
    def __init__(self, arm: ArmSpec, secrets: Mapping[str, str], depth: int, timeout_ms: float) -> None:
        arm = effective(arm)
        self.name, self.target = arm.name, target(arm)
        self._template = RequestTemplate(arm, secrets, depth)
        self._mapping = ResponseMapping(arm.response, depth)
        self._pairs_header = (arm.response.pairs_header or "").lower().encode()
        self._secrets = [value for value in secrets.values() if value]
        self._timeout_ms = timeout_ms

    async def __aenter__(self) -> Self:
        origin = self._template.origin
        self._pool = Pool(origin.raw_host or "", origin.port or 0, origin.scheme == "https", self._timeout_ms / 1000)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    def send(self, query: str, answered: Callable[[Answer], None], with_titles: bool = False) -> None:
        """Send the query once, and call `answered` with whatever comes of it."""
        request = self._template.render(query)
        self._pool.send(Exchange(request, lambda exchange: answered(self._read(exchange, with_titles))))

    async def ask(self, query: str) -> Answer:
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self.send(query, lambda answer: None if future.done() else future.set_result(answer), with_titles=True)
        return await future

    def _read(self, exchange: Exchange, with_titles: bool) -> Answer:
        if exchange.error:
            return Answer(exchange.ended, self._reason(exchange.error))
        if exchange.status != 200:
            return Answer(exchange.ended, _status_reason(exchange.status))
        try:
            ids, titles, pairs, server_ms = self._mapping.read(body := _body(exchange), with_titles)
        except (BadAnswer, TooLarge) as error:
            return Answer(exchange.ended, self._reason(error))

        timing = exchange.headers.get(b"server-timing")
        stages = read_server_timing(timing.decode("latin-1")) if timing else {}
        if server_ms is not None:
            stages[ENGINE_STAGE] = server_ms
        if self._pairs_header:
            pairs = as_amount(exchange.headers.get(self._pairs_header))
        # Like the titles, these are wanted only of the judged queries, and would slow the sender.
        columns = self._mapping.own_numbers(body) if with_titles else None
        documents = self._mapping.documents(body, ids) if with_titles else None
        return Answer(exchange.ended, None, ids, titles, pairs, stages, columns, documents)

    def _reason(self, error: Exception) -> str:
        """Our own words, since a library's message may quote the URL and the secret in it."""
        match error:
            case BadAnswer():
                reason = str(error)
                for secret in self._secrets:
                    reason = reason.replace(secret, "…")
                return "".join(filter(str.isprintable, reason[:300]))
            case TimeoutError():
                return f"no whole answer within {self._timeout_ms:g} ms"
            case TooLarge():
                return f"the answer is larger than {MAX_ANSWER_BYTES // 2**20} MB"
            case NotHttp():
                return "the answer is not valid HTTP; check the port, and http or https"
            case ssl.SSLError():
                return f"TLS with {self.target} failed; check https and the certificate"
            case socket.gaierror():
                return f"the host of {self.target} was not found; check the arm's url"
            case ConnectionResetError():
                return "the connection broke before the answer was whole"
            case OSError(errno=errno.EMFILE):
                return "the sender ran out of file descriptors; raise the worker's ulimit -n"
        cause = f" ({os.strerror(error.errno)})" if isinstance(error, OSError) and error.errno else ""
        return f"could not connect to {self.target}{cause}; check the arm's url and that the service is up"


def _body(exchange: Exchange) -> bytes:
    body = b"".join(exchange.body)
    if exchange.headers.get(b"content-encoding", b"identity").lower() == b"identity":
        return body
    try:
        body = zlib.decompressobj(wbits=zlib.MAX_WBITS | 32).decompress(body, MAX_ANSWER_BYTES + 1)
    except zlib.error:
        raise BadAnswer("the answer is compressed, but not with gzip") from None
    if len(body) > MAX_ANSWER_BYTES:
        raise TooLarge
    return body


def _status_reason(status: int) -> str:
    hint = "redirects are not followed, so give the final url" if 300 <= status < 400 else STATUS_HINTS.get(status)
    return f"HTTP {status}; {hint}" if hint else f"HTTP {status}"
