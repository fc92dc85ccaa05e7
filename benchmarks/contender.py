"""The two contenders that run in this environment: python contender.py esgscore | pipeline [BATCH]"""

import asyncio
import sys
from collections.abc import Sequence

from harness import running_server
from load import take_rounds

from esgscore import AsyncClient
from esgscore_server.bundle import find_bundles
from esgscore_server.tasks import TOPICS


async def esgscore() -> None:
    with running_server("--task=topics") as (target, _):
        async with AsyncClient(target) as client:

            async def call(texts: Sequence[str]) -> list[int]:
                results = await client.classify_sentences(texts, facets=["topic"])
                return [TOPICS.labels.index(result.topics[0].label) for result in results]

            await take_rounds(call)


async def pipeline(batch: str = "") -> None:
    from weights import pipeline_for

    classify = pipeline_for(find_bundles(tasks=["topics"])[0])

    async def call(texts: Sequence[str]) -> list[int]:
        asked = sorted(texts, key=len) if batch else list(texts)
        answers = dict(zip(asked, classify(asked, batch_size=int(batch or 1)), strict=True))
        return [TOPICS.labels.index(answers[text][0]["label"]) for text in texts]

    await take_rounds(call)


if __name__ == "__main__":
    asyncio.run(esgscore() if sys.argv[1] == "esgscore" else pipeline(*sys.argv[2:]))
