"""The accurate tier on a GPU beside the same machine's CPU: speed, memory, and how far answers move.

python benchmarks/devices.py --data DIR
"""

import asyncio
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import click
import numpy as np
from harness import CLAIM, THEMES, data_option, distinct_sentences, print_table, running_server
from load import timed

from esgscore import AsyncClient, Claim

DEVICES = ("cuda", "cpu")
# By the number of callers, the texts of a round. With none, they go in one job.
ROUNDS = {1: 60, 32: 600, 0: 2000}


async def ask(client: AsyncClient, task: str, texts: Sequence[str]) -> list[list[float]]:
    """Each text's probabilities, in a fixed order."""
    if task == "claims":
        claims = await client.check_claims(Claim(text=CLAIM, evidence=[text]) for text in texts)
        return [[own.supports_probability, own.refutes_probability] for claim in claims for own in claim.evidence]
    if task == "relevance":
        themes = await client.score_relevance(THEMES, texts)
        by_theme = [{match.passage_index: match.probability for match in theme.matches} for theme in themes]
        return [[own[index] for own in by_theme] for index in range(len(texts))]
    results = await client.classify_sentences(texts, facets=["topic"])
    return [[own.probability for own in sorted(result.topics, key=lambda own: own.label)] for result in results]


async def time_round(target: str, task: str, texts: list[str], callers: int) -> float:
    """Milliseconds for one caller, else texts a second."""
    async with AsyncClient(target) as client:

        async def call(own: Sequence[str]) -> list[int]:
            await ask(client, task, own)
            return []

        await client.info()
        taken = await timed(call, texts, callers)
    return 1000 * float(np.median(taken["latencies"])) if callers == 1 else len(texts) / float(taken["seconds"])


async def differences(gpu: str, cpu: str, task: str, texts: list[str]) -> list[str]:
    async with AsyncClient(gpu) as on_gpu, AsyncClient(cpu) as on_cpu:
        together = np.array(await ask(on_gpu, task, texts))
        alone = np.concatenate([await ask(on_gpu, task, [text]) for text in texts])
        in_int8 = np.array(await ask(on_cpu, task, texts))
    gaps = np.abs(together - in_int8).max(1)
    return [f"{np.abs(together - alone).max():.4f}", f"{np.median(gaps):.3f}", f"{gaps.max():.3f}"]


@click.command()
@data_option
@click.option("--rounds", default=3)
def main(data: Path, rounds: int) -> None:
    sentences, speeds, gaps = distinct_sentences(data), [], []
    with ExitStack() as stack:
        servers = {device: stack.enter_context(running_server(f"--device={device}")) for device in DEVICES}
        for task in ("topics", "relevance", "claims"):
            figures = defaultdict(list)
            for _ in range(rounds):
                for callers, size in ROUNDS.items():
                    texts = list(islice(sentences, size))
                    for device, (target, _) in servers.items():
                        figures[device, callers].append(asyncio.run(time_round(target, task, texts, callers)))
            for device in DEVICES:
                latency, *rates = (np.median(figures[device, callers]) for callers in ROUNDS)
                speeds.append([task, device, f"{latency:.1f}", *(f"{rate:,.0f}" for rate in rates)])
            targets = servers["cuda"][0], servers["cpu"][0]
            gaps.append([task, *asyncio.run(differences(*targets, task, list(islice(sentences, 500))))])
        query = ["nvidia-smi", "--query-gpu=name,memory.used", "--format=csv,noheader"]
        gpu, resident = subprocess.check_output(query, text=True).strip(), servers["cuda"][1].memory_info().rss / 1e6
    print_table(["Task", "Device", "One caller, ms", "32 callers, texts a second", "A corpus, texts a second"], speeds)
    print_table(["Task", "Alone against in a batch, largest", "Against the CPU, median", "Largest"], gaps)
    print(f"\n{gpu}; the server holds {resident:,.0f} MB besides")


if __name__ == "__main__":
    main()
