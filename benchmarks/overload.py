"""Offers a server five times its capacity in waves, and times a single text beside a corpus job.

python benchmarks/overload.py --data DIR
"""

import asyncio
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import click
import grpc
import numpy as np
import psutil
from harness import data_option, distinct_sentences, print_table, running_server

from esgscore import AsyncClient
from esgscore.v1 import scoring_pb2 as pb
from esgscore.v1.scoring_pb2_grpc import ScoringServiceStub


async def wave(
    stub: ScoringServiceStub, sentences: Iterator[str], size: int, rate: float, seconds: float
) -> tuple[float, list[float]]:
    """Texts answered a second, and how long each refusal took. With no rate, callers keep 128 texts waiting."""
    answered, refusals, started = 0, [], time.perf_counter()

    async def call() -> None:
        nonlocal answered
        sent = time.perf_counter()
        try:
            await stub.ClassifySentence(
                pb.ClassifySentenceRequest(texts=islice(sentences, size), facets=["FACET_TOPIC"])
            )
            answered += size
        except grpc.aio.AioRpcError as error:
            assert error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED, error
            refusals.append(time.perf_counter() - sent)

    async def caller() -> None:
        while time.perf_counter() < started + seconds:
            await call()

    async with asyncio.TaskGroup() as calls:
        for number in range(round(rate * seconds / size) or max(1, 128 // size)):
            await asyncio.sleep(started + number * size / rate - time.perf_counter() if rate else 0)
            calls.create_task(call() if rate else caller())
    return answered / (time.perf_counter() - started), refusals


async def overload(
    target: str, process: psutil.Process, sentences: Iterator[str], size: int, waves: int, seconds: float
) -> None:
    rows = []
    async with grpc.aio.insecure_channel(target) as channel:
        stub = ScoringServiceStub(channel)
        for number in range(waves):
            capacity, _ = await wave(stub, sentences, size, 0, 6)
            rate, refusals = await wave(stub, sentences, size, 5 * capacity, seconds)
            figures = f"{capacity:.0f}", f"{rate / capacity:.0%}", f"{1000 * np.percentile(refusals, 99):.1f}"
            rows.append([str(number + 1), *figures, f"{process.memory_info().rss / 1e6:.0f}"])
    print_table(["Wave", "Capacity, texts a second", "Completed, of that", "Refusal p99, ms", "Resident MB"], rows)


async def beside_a_corpus(target: str, sentences: Iterator[str]) -> None:
    async with AsyncClient(target) as pipeline, AsyncClient(target) as analyst:

        async def latencies() -> list[str]:
            times = []
            for text in islice(sentences, 400):
                sent = time.perf_counter()
                await pipeline.classify_sentences([text], facets=["topic"])
                times.append(time.perf_counter() - sent)
                await asyncio.sleep(0.01)
            return [f"{1000 * value:.1f}" for value in np.percentile(times, [50, 99])]

        rows = [["idle", *await latencies()]]
        job = asyncio.create_task(analyst.classify_sentences(list(islice(sentences, 30_000))))
        await asyncio.sleep(1)
        rows.append(["saturated by a corpus job", *await latencies()])
        assert job.cancel(), "the job ended too soon"
    print_table(["One text, with the server", "p50, ms", "p99, ms"], rows)


@click.command()
@data_option
@click.option("--size", default=16, help="Texts a call.")
@click.option("--waves", default=3)
@click.option("--seconds", default=40.0, help="Of each wave.")
def main(data: Path, size: int, waves: int, seconds: float) -> None:
    sentences = cycle(distinct_sentences(data))
    with running_server("--task=topics", "--task=sentiment") as (target, process):
        asyncio.run(beside_a_corpus(target, sentences))
        asyncio.run(overload(target, process, sentences, size, waves, seconds))


if __name__ == "__main__":
    main()
