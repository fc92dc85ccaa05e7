"""Times every RPC and tier through the Python client, the commands, and the server's start and memory.

python benchmarks/speed.py --data DIR
"""

import asyncio
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import click
import grpc
from harness import CLAIM, COMMAND, THEMES, data_option, distinct_sentences, print_table, running_server, seconds
from load import timed

from esgscore import Claim, Client
from esgscore.jobs import Tier
from esgscore.v1 import scoring_pb2 as pb
from esgscore.v1.scoring_pb2_grpc import ScoringServiceStub

SIZES: dict[Tier, int] = {"accurate": 600, "balanced": 1200, "fast": 6000}
EXAMPLE = Path(__file__).parent.parent / "examples/plan.html"


def jobs(client: Client) -> dict[str, Callable[[list[str]], object]]:
    return {
        "`ScoreRelevance`, 5 themes": partial(client.score_relevance, THEMES),
        "`ClassifySentence`, both facets": client.classify_sentences,
        "`IdentifyESGIssues`": client.identify_esg_issues,
        "`ProfileDocuments`": lambda texts: [
            client.profile_documents(["\n\n".join(texts[at : at + 2000])]) for at in range(0, len(texts), 2000)
        ],
    }


def time_job(job: Callable[[list[str]], object], sentences: Iterator[str], size: int) -> list[str]:
    latency = statistics.median(seconds(job, [text]) for text in islice(sentences, 30))
    rate = size / seconds(job, list(islice(sentences, size)))
    long = [" ".join(islice(sentences, 40)) for _ in range(size // 150)]
    return [f"{1000 * latency:.1f}", f"{rate:,.0f}", f"{len(long) / seconds(job, long):.1f}"]


async def call_singly(target: str, tier: Tier, texts: list[str]) -> float:
    """Calls a second from 32 callers, through a stock stub."""
    async with grpc.aio.insecure_channel(target) as channel:
        stub, fields = ScoringServiceStub(channel), {"facets": ["FACET_TOPIC"], "tier": f"TIER_{tier.upper()}"}

        async def call(own: Sequence[str]) -> list[int]:
            await stub.ClassifySentence(pb.ClassifySentenceRequest(texts=own, **fields))  # type: ignore[arg-type]
            return []

        return float(len(texts) / (await timed(call, texts, 32))["seconds"])


def time_rpcs(sentences: Iterator[str]) -> None:
    rows, single = [], []
    with running_server() as (target, process):
        for tier, size in SIZES.items():
            with Client(target, tier=tier) as client:
                rows += [[name, tier, *time_job(job, sentences, size)] for name, job in jobs(client).items()]
            rates = [asyncio.run(call_singly(target, tier, list(islice(sentences, size // 2)))) for _ in range(3)]
            single.append([tier, f"{statistics.median(rates):,.0f}"])
        with Client(target) as client:

            def check(texts: list[str]) -> None:
                client.check_claims(Claim(text=CLAIM, evidence=[text]) for text in texts)

            rows.append(["`CheckClaim`, one piece each", "all", *time_job(check, sentences, 300)])
        resident = process.memory_info().rss / 1e6
    header = ["RPC", "Tier", "One sentence, ms", "Sentences a second", "Texts of 40 sentences a second"]
    print_table(header, sorted(rows, key=lambda row: row[0]))
    print_table(["Tier", "Calls of one text a second, topics, 32 callers"], single)
    print(f"\nResident after all of it: {resident:,.0f} MB")


def time_starts(sentences: Iterator[str]) -> None:
    rows = []
    for options, tier in ((["--preload=students"], "fast"), (["--task=topics"], "accurate"), ([], "accurate")):
        started = time.perf_counter()
        with running_server(*options) as (target, process), Client(target) as client:
            client.classify_sentences([next(sentences)], facets=["topic"], tier=tier)  # type: ignore[arg-type]
            elapsed, resident = time.perf_counter() - started, process.memory_info().rss / 1e6
        rows.append([f"`{' '.join(['esgscore serve', *options])}`", f"{elapsed:.1f}", f"{resident:,.0f}"])
    print_table(["Start", "Seconds to the first answer", "Resident MB"], rows)


def time_commands(data: Path) -> None:
    def run(*arguments: object) -> None:
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run([COMMAND, *map(str, arguments)], cwd=folder, capture_output=True)
            assert done.returncode in (0, 3), done.stderr

    inputs = [EXAMPLE.resolve(), *islice(sorted(data.resolve().glob("documents/KEN*.pdf")), 1)]
    commands = [
        ["score", "--tier=fast", "-o", "scores.xlsx", "-o", "report.html"],
        ["score", "-o", "scores.xlsx", "-o", "report.html"],
        ["evidence", "--tier=fast", "-o", "evidence.html"],
        ["evidence", "-o", "evidence.html"],
        ["check", "--claim=Emissions will fall."],
        ["index", "-o", "corpus"],
    ]
    rows = [[f"`{' '.join(each)}`", *(f"{seconds(run, *each, path):.1f}" for path in inputs)] for each in commands]
    print_table(["Seconds", *(path.name for path in inputs)], [["`--help`", f"{seconds(run, '--help'):.2f}"], *rows])


@click.command()
@data_option
def main(data: Path) -> None:
    sentences = distinct_sentences(data, reports=True)
    subprocess.run([COMMAND, "models", "pull"], check=True, capture_output=True)
    time_starts(sentences)
    time_rpcs(sentences)
    time_commands(data)


if __name__ == "__main__":
    main()
