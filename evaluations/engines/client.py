"""The one place that sends a request to an arm. Both jobs use it, so both send the same request."""

import asyncio
import errno
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from time import perf_counter
from typing import Self

import aiohttp

from evaluations.core.spec import ArmSpec
from evaluations.engines.mapping import BadAnswer, ResponseMapping, as_amount
from evaluations.engines.server_timing import read_server_timing
from evaluations.engines.template import RequestTemplate, target

MAX_BODY_MB = 16
ENGINE_STAGE = "engine"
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


class ArmClient:
    """Sends each query once: no retry, no redirect, no cookie carried from one request to the next."""

    def __init__(self, arm: ArmSpec, secrets: Mapping[str, str], depth: int, timeout_ms: float) -> None:
        self.name = arm.name
        self._template = RequestTemplate(arm, secrets, depth)
        self._render = lru_cache(maxsize=4096)(self._template.render)
        self._mapping = ResponseMapping(arm.response, depth)
        self._pairs_header = arm.response.pairs_header
        self._secrets = [value for value in secrets.values() if value]
        self._target, self._timeout_ms = target(arm), timeout_ms

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            # A bounded pool would queue requests here and blame the wait on the arm.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "jointdash", "Accept": "application/json"},
            timeout=aiohttp.ClientTimeout(),
        )
        # aiohttp otherwise sends a GET again when the connection drops, and has no public switch for it.
        self._session._retry_connection = False
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def ask(self, query: str, with_titles: bool = False) -> Answer:
        url, body = self._render(query)
        try:
            async with (
                asyncio.timeout(self._timeout_ms / 1000),
                self._session.request(
                    self._template.method, url, data=body, headers=self._template.headers, allow_redirects=False
                ) as response,
            ):
                received = await _read(response)
            ended = perf_counter()
            if response.status != 200:
                raise BadAnswer(_status_reason(response.status))
            ids, titles, pairs, server_ms = self._mapping.read(received, with_titles)
        except (BadAnswer, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            return Answer(perf_counter(), failure=self._reason(error))

        timing = response.headers.getall("Server-Timing", None)
        stages = read_server_timing(",".join(timing)) if timing else {}
        if server_ms is not None:
            stages[ENGINE_STAGE] = server_ms
        if self._pairs_header:
            pairs = as_amount(response.headers.get(self._pairs_header))
        return Answer(ended, None, ids, titles, pairs, stages)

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
            case aiohttp.ClientSSLError():
                return f"TLS with {self._target} failed; check https and the certificate"
            case aiohttp.ClientConnectorDNSError():
                return f"the host of {self._target} was not found; check the arm's url"
            case aiohttp.ClientConnectorError(errno=errno.EMFILE):
                return "the sender ran out of file descriptors; raise the worker's ulimit -n"
            case aiohttp.ClientConnectorError():
                cause = f" ({os.strerror(error.errno)})" if error.errno else ""
                return f"could not connect to {self._target}{cause}; check the arm's url and that the service is up"
            case aiohttp.ClientResponseError() | aiohttp.http.HttpProcessingError():
                return "the answer is not valid HTTP"
            case _:
                return "the connection broke before the answer was whole"


async def _read(response: aiohttp.ClientResponse) -> bytes:
    pieces, size = [], 0
    while piece := await response.content.readany():
        pieces.append(piece)
        size += len(piece)
        if size > MAX_BODY_MB * 2**20:
            response.close()
            raise BadAnswer(f"the answer is larger than {MAX_BODY_MB} MB")
    return b"".join(pieces)


def _status_reason(status: int) -> str:
    hint = "redirects are not followed, so give the final url" if 300 <= status < 400 else STATUS_HINTS.get(status)
    return f"HTTP {status}; {hint}" if hint else f"HTTP {status}"
