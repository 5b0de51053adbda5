"""The quality job: ask each arm every judged query, one at a time."""

import asyncio
from collections.abc import Sequence

from evaluations.core.content import size
from evaluations.core.judged import Query
from evaluations.core.quality import Answers
from evaluations.engines.client import Answer, ArmClient
from evaluations.engines.control import Control
from evaluations.engines.pacer import Pacer

RETRY_PAUSES = (0.1, 0.5)
RETRY_UNTIL_STREAK = 2
"""After this many failed queries in a row the fault is no blip, and retries would only make it slow to report."""
STOP_IF_NEVER_ANSWERED = 10
STOP_AT_STREAK = 25
DOCUMENT_CHARACTERS = 20_000_000
"""For one arm. Each query has an equal share, and passes on what it leaves."""


def collect_answers(
    clients: Sequence[ArmClient],
    queries: Sequence[Query],
    control: Control,
    max_rate: float | None = None,
    labelled: int | None = None,
) -> dict[str, Answers]:
    """Only the first `labelled` queries are scored, so failing on the rest ends the asking but does not stop an arm."""
    pacer = Pacer(max_rate)

    async def ask_every_arm() -> dict[str, Answers]:
        async with asyncio.TaskGroup() as group:
            tasks = {
                client.name: group.create_task(_ask_all(client, queries, control, pacer, labelled or len(queries)))
                for client in clients
            }
        return {name: task.result() for name, task in tasks.items()}

    with control.loop(clients) as run:
        return run(ask_every_arm())


async def _ask_all(client: ArmClient, queries: Sequence[Query], control: Control, pacer: Pacer, scored: int) -> Answers:
    async def ask(query: Query) -> Answer:
        await asyncio.sleep(pacer.delay(client.target))
        return await client.ask(query.text)

    answers, streak, kept = Answers(), 0, 0
    for place, query in enumerate(queries, start=1):
        first = answer = await ask(query)
        for pause in RETRY_PAUSES if streak < RETRY_UNTIL_STREAK else ():
            if not answer.failure:
                break
            await asyncio.sleep(pause)
            answer = await ask(query)
        control.done += 1

        if answer.failure:
            answers.failures[query.key] = answer.failure
            streak += 1
            if streak >= (STOP_AT_STREAK if answers.rankings else STOP_IF_NEVER_ANSWERED):
                control.done += len(queries) - place
                answers.stopped = place <= scored
                break
            continue
        streak = 0
        answers.retried += answer is not first
        answers.rankings[query.key] = answer.ids
        answers.titles.update(answer.titles)
        for doc_id, content in (answer.documents or {}).items():
            is_new = doc_id not in answers.documents and size(content) > len(content["title"])
            if is_new and kept < DOCUMENT_CHARACTERS * place / len(queries):
                answers.documents[doc_id] = content
                kept += size(content)
        for name, number in (answer.columns or {}).items():
            answers.columns.setdefault(name, {})[query.key] = number
        if answer.pairs is not None:
            answers.pairs[query.key] = answer.pairs
    answers.stopped |= not answers.rankings
    return answers
