"""What the benchmarks share."""

import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import psutil

from esgscore.embedded import READY
from esgscore_training.sources.unlabelled import bank_reports, plan_sentences

COMMAND = str(Path(sys.executable).with_name("esgscore"))
THEMES = ["solar power", "flood defences", "forest restoration", "public transport", "irrigation"]
CLAIM = "Emissions will fall by 2030."

data_option = click.option(
    "--data", type=click.Path(exists=True, path_type=Path), default="data", envvar="ESGSCORE_DATA"
)


def distinct_sentences(data: Path, reports: bool = False) -> Iterator[str]:
    """English NDC sentences of ten or more words, and with `reports` those of banks' reports, shuffled."""
    found = {sentence.text for sentence, page in plan_sentences(data) if page.language == "en"}
    found |= {example.text for label in ("climate", "non-climate") if reports for example in bank_reports(data, label)}
    texts = sorted(text for text in found if len(text.split()) >= 10 and len(text) <= 400)
    random.Random(0).shuffle(texts)
    return iter(texts)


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


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """In Markdown, for docs/benchmarks.md."""
    print("\n" + "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), flush=True)
