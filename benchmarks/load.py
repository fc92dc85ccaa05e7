"""A contender is a process that takes a round of texts on standard input, and answers with its timings."""

import asyncio
import json
import socket
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

# Takes texts, and gives each one's likeliest label by its number.
Call = Callable[[Sequence[str]], Awaitable[list[int]]]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


async def timed(call: Call, texts: Sequence[str], callers: int) -> dict[str, Any]:
    """With no callers, all texts go in one job."""
    jobs = [[text] for text in texts] if callers else [texts]
    waiting, latencies, labels = iter(enumerate(jobs)), [], {}

    async def caller() -> None:
        for index, job in waiting:
            sent = time.perf_counter()
            labels[index] = await call(job)
            latencies.append(time.perf_counter() - sent)

    started = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(callers or 1)))
    elapsed = time.perf_counter() - started
    return {"seconds": elapsed, "latencies": latencies, "labels": [n for at in sorted(labels) for n in labels[at]]}


async def take_rounds(call: Call) -> None:
    deadline = time.monotonic() + 120
    while True:
        try:
            await call(["Is it up?"])
            break
        except Exception:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.5)
    while line := await asyncio.to_thread(sys.stdin.readline):
        print(json.dumps(await timed(call, **json.loads(line))), flush=True)
