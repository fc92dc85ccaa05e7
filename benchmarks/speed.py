"""Times esgscore beside the transformers pipeline, and measures its start and memory.

python benchmarks/speed.py --data DIR
"""

import asyncio
import logging
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import click
import psutil
import transformers
from peer import pipeline_for

from esgscore import AsyncClient, Claim, Client
from esgscore.documents import split_sentences
from esgscore.embedded import READY
from esgscore_server.bundle import find_bundles
from esgscore_training.sources.ndc import pages

COMMAND = str(Path(sys.executable).with_name("esgscore"))
THEMES = ["solar power", "flood defences", "forest restoration", "public transport", "irrigation"]


@contextmanager
def running_server(*options: str) -> Iterator[tuple[str, psutil.Process]]:
    command = [COMMAND, "serve", "--port=0", "--metrics-port=0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().removeprefix(READY).strip(), psutil.Process(process.pid)
        finally:
            process.terminate()


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def call_singly(target: str, texts: list[str], callers: int) -> None:
    async def run() -> None:
        async with AsyncClient(target) as client:
            waiting = iter(texts)

            async def caller() -> None:
                for text in waiting:
                    await client.classify_sentences([text], facets=["topic"])

            await asyncio.gather(*(caller() for _ in range(callers)))

    asyncio.run(run())


def score_file(texts: list[str], *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plan.txt").write_text("\n\n".join(texts), encoding="utf-8")
        command = [COMMAND, "score", "plan.txt", "-o", "plan.csv", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def compare(client: Client, target: str, pipeline: Any, sentences: Iterator[str], size: int, rounds: int) -> None:
    ways: dict[str, Callable[[list[str]], object]] = {
        "pipeline, default settings": pipeline,
        "pipeline, sorted batches of 16": lambda texts: pipeline(sorted(texts, key=len), batch_size=16),
        "esgscore, one client job": lambda texts: client.classify_sentences(texts, facets=["topic"]),
        "esgscore, 32 callers of one text": lambda texts: call_singly(target, texts, 32),
        "esgscore, 1 caller of one text": lambda texts: call_singly(target, texts, 1),
    }
    rates = defaultdict(list)
    for _ in range(rounds):
        texts = list(islice(sentences, size))
        for name, way in ways.items():
            rates[name].append(size / seconds(way, texts))
    default, batched = list(rates.values())[:2]
    print(f"\n{'Topics':36}{'sentences/s':>12}{'x default':>11}{'x batched':>11}")
    for name, own in rates.items():
        ratios = (statistics.median(a / b for a, b in zip(own, peer, strict=True)) for peer in (default, batched))
        print(f"{name:36}{statistics.median(own):12.0f}" + "".join(f"{ratio:11.1f}" for ratio in ratios))
    answers = zip(client.classify_sentences(texts, facets=["topic"]), pipeline(texts), strict=True)
    agreement = statistics.mean(ours.topics[0].label == theirs[0]["label"] for ours, theirs in answers)
    print(f"The likeliest topic agrees on {agreement:.1%} of the last round's sentences.")


def time_jobs(client: Client, target: str, sentences: Iterator[str], size: int) -> None:
    def check(texts: list[str]) -> None:
        client.check_claims(Claim(text="Emissions will fall by 2030.", evidence=[text]) for text in texts)

    jobs: dict[str, Callable[[list[str]], object]] = {
        "score_relevance, 5 themes": lambda texts: client.score_relevance(THEMES, texts),
        "classify_sentences": client.classify_sentences,
        "identify_esg_issues": client.identify_esg_issues,
        "check_claims": check,
        "profile_documents": lambda texts: client.profile_documents(["\n\n".join(texts)]),
        "esgscore score --target": lambda texts: score_file(texts, "--target", target),
        "esgscore score": score_file,
    }
    print(f"\n{'Job':36}{'1 sentence, ms':>16}{f'{4 * size:,}, sentences/s':>22}")
    for name, job in jobs.items():
        latency = statistics.median(seconds(job, [text]) for text in islice(sentences, 3 if "esgscore" in name else 50))
        rate = 4 * size / seconds(job, list(islice(sentences, 4 * size)))
        print(f"{name:36}{1000 * latency:16.1f}{rate:22.0f}")


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="data", envvar="ESGSCORE_DATA")
@click.option("--size", default=500, help="Sentences in a round.")
@click.option("--rounds", default=3)
def main(data: Path, size: int, rounds: int) -> None:
    english = (page for page in pages(data) if page.language == "en")
    found = {sentence.text for page in english for sentence in split_sentences(page.paragraphs)}
    distinct = sorted(text for text in found if len(text.split()) >= 10)
    random.Random(0).shuffle(distinct)
    sentences = iter(distinct)
    transformers.logging.set_verbosity(logging.CRITICAL)
    pipeline = pipeline_for(*find_bundles(tasks=["topics"]))
    pipeline(list(islice(sentences, 20)))
    subprocess.run([COMMAND, "models", "pull"], check=True, capture_output=True)

    started = time.perf_counter()
    with running_server() as (target, process), Client(target) as client:
        client.classify_sentences([next(sentences)])
        print(f"Start to first answer, five models: {time.perf_counter() - started:.1f} s")
        print(f"Resident then: {process.memory_info().rss / 1e6:.0f} MB")
        compare(client, target, pipeline, sentences, size, rounds)
        time_jobs(client, target, sentences, size)
        print(f"\nResident after all of it: {process.memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
