"""How the quality job gets an answer: at its pace, waiting when it is told to, in batches where it can."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter

from evaluations.core.judged import Query
from evaluations.engines.client import Answer, ArmClient
from evaluations.engines.retry_after import LONGEST_WAIT, backoff

MOST_WAITS = 5
"""In a row, with no arm of the target answered in between."""
MOST_FAILED_BATCHES = 2


@dataclass
class Turnstile:
    """Lets the requests of every arm through to one host and port, in the order in which they came."""

    gap: float
    answered: int = 0
    _next: float = 0.0
    _queue: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def enter(self, queries: int) -> None:
        async with self._queue:
            # A pause may be added while this sleeps.
            while (wait := self._next - perf_counter()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(wait)
            self._next = perf_counter() + self.gap * queries

    def pause(self, seconds: float) -> None:
        self._next = max(self._next, perf_counter() + seconds)


class Asker:
    def __init__(self, client: ArmClient, turnstile: Turnstile) -> None:
        self._client, self._turnstile = client, turnstile
        self._failed_batches = 0
        self.turned_away = False
        """The server would not relent, so it is asked no more."""

    async def ask(self, query: Query) -> Answer:
        return (await self._patiently([query]))[0]

    async def batch(self, queries: Sequence[Query]) -> dict[str, Answer]:
        """By key. A query that is not here must be asked alone."""
        found: dict[str, Answer] = {}
        for group in self._client.batches(queries) if len(queries) > 1 else ():
            if self._failed_batches < MOST_FAILED_BATCHES and not self.turned_away and len(group) > 1:
                answers = await self._patiently(group)
                if len(answers) == len(group):
                    self._failed_batches = 0
                    found |= zip((query.key for query in group), answers, strict=True)
                elif self.turned_away:
                    return found | {query.key: answers[0] for query in queries if query.key not in found}
                else:
                    self._failed_batches += 1
        return found

    async def _patiently(self, queries: Sequence[Query]) -> list[Answer]:
        """An answer for each query, or the one failure of their request."""
        turnstile, waits, answered = self._turnstile, 0, self._turnstile.answered
        while True:
            await turnstile.enter(len(queries))
            if len(queries) > 1:
                answers = await self._client.ask_together(queries)
            else:
                answers = [await self._client.ask(queries[0].text, queries[0].filters)]
            if (wait := answers[0].wait) is None:
                turnstile.answered += 1
                return answers
            if answered != turnstile.answered:
                waits, answered = 0, turnstile.answered
            if wait > LONGEST_WAIT or waits == MOST_WAITS:
                self.turned_away = True
                why = f"asked for a wait of over {LONGEST_WAIT:g} s" if wait > LONGEST_WAIT else "kept refusing"
                return [replace(answers[0], failure=f"{answers[0].failure}; the server {why}, so lower quality.rate")]
            turnstile.pause(wait or backoff(waits))
            waits += 1
