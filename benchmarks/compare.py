"""Runs esgscore's accurate tier beside its peers, on the topic model's weights.

python benchmarks/compare.py --data DIR
"""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import click
import loky
import numpy as np
import onnx
import psutil
from harness import data_option, distinct_sentences, print_table
from tokenizers import Tokenizer

from esgscore_server.builder import Builder
from esgscore_server.bundle import find_bundles
from esgscore_server.engine import open_session
from esgscore_server.quantize import int8_product

HERE, CORES = Path(__file__).parent, loky.cpu_count()
# Per token: two for each weight in twelve layers of width 384.
OPERATIONS = 2 * 12 * 12 * 384**2
# Callers, and texts in a round. With no callers, the texts are one job.
LOADS = {"32 callers": (32, 320), "One caller": (1, 80), "A corpus": (0, 480)}


class Contender:
    def __init__(self, command: list[Any], stack: ExitStack, log: Path) -> None:
        errors = stack.enter_context(log.open("a"))
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        pipes["env"] = os.environ | {"PYTHONPATH": str(HERE.absolute())}  # for load.py
        self._process = stack.enter_context(psutil.Popen(list(map(str, command)), text=True, **pipes))
        self._log = log

    def run(self, texts: list[str], callers: int) -> dict[str, Any]:
        print(json.dumps({"texts": texts, "callers": callers}), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise click.ClickException(f"{self._process.args} ended; see {self._log}")
        return dict(json.loads(line))

    def megabytes(self) -> float:
        """Of its server's processes, or its own where it has none."""
        processes = self._process.children(recursive=True) or [self._process]
        return float(sum(process.memory_full_info().pss for process in processes) / 1e6)


def python_of(name: str, folder: Path) -> Path:
    if not (done := folder / name / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
        subprocess.run([folder / name / "bin/pip", "install", "-q", "-r", HERE / f"peers/{name}.txt"], check=True)
        done.touch()
    return folder / name / "bin/python"


def quickest_graph(folder: Path, suffix: str, texts: list[str]) -> Path:
    """ONNX Runtime's transformer fusions do not always pay, so the peers get whichever graph is quicker."""
    seconds = {}
    for graph in (folder / f"{kind}{suffix}.onnx" for kind in ("plain", "fused")):
        with ExitStack() as stack:
            command = [python_of("engine", folder), HERE / "peers/with_engine.py", graph, "onnxruntime"]
            engine = Contender(command, stack, folder / "log")
            seconds[graph] = min(engine.run(texts, 0)["seconds"] for _ in range(3))
    return min(seconds, key=seconds.__getitem__)


def commands(folder: Path, texts: list[str]) -> dict[str, dict[str, list[Any]]]:
    """By load, then by name. For many callers a server has a batching worker per core; for one, all cores in one."""
    graphs = {"fp32": quickest_graph(folder, "", texts), "int8*": quickest_graph(folder, "-int8", texts)}
    here, engine = [sys.executable, HERE / "contender.py"], [python_of("engine", folder), HERE / "peers/with_engine.py"]
    found: dict[str, dict[str, list[Any]]] = {load: {"esgscore": [*here, "esgscore"]} for load in LOADS}
    for name in ("mosec", "MLServer"):
        server = [python_of(name.lower(), folder), HERE / f"peers/with_{name.lower()}.py"]
        for precision, graph in graphs.items():
            found["32 callers"][f"{name}, {precision}"] = [*server, graph, CORES, 1]
            found["One caller"][f"{name}, {precision}"] = [*server, graph, 1, CORES]
    found["A corpus"] |= {
        "pipeline, default settings": [*here, "pipeline"],
        "pipeline, sorted batches of 16": [*here, "pipeline", 16],
        **{f"ONNX Runtime, {precision}": [*engine, graph, "onnxruntime"] for precision, graph in graphs.items()},
        "OpenVINO": [*engine, folder / "plain.onnx", "openvino"],
    }
    return found


def int8_rate() -> float:
    """Operations a second on all cores, for one of the model's own products repeated in cache."""
    add, shell = (
        Builder("rate"),
        onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["": 18]> g (uint8[384, 384] x) => (float[384, 1536] y) {}'
        ),
    )
    add("Identity", int8_product(add, "x", np.ones((384, 1536), np.float32)), output="y")
    session, inputs = open_session(add.model(shell).SerializeToString()), {"x": np.ones((384, 384), np.uint8)}
    started = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda _: [len(session.run(None, inputs)) for _ in range(600)], range(CORES)))
    return float(CORES * 600 * 2 * 384 * 384 * 1536 / (time.perf_counter() - started))


def race(load: str, named: dict[str, list[Any]], sentences: Iterator[str], rounds: int, folder: Path) -> None:
    (callers, size), results, limits = LOADS[load], defaultdict(list), []
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    with ExitStack() as stack:
        contenders = {name: Contender(command, stack, folder / "log") for name, command in named.items()}
        warming = list(islice(sentences, size // 4))
        for contender in contenders.values():
            contender.run(warming, callers)
        for _ in range(rounds):
            texts = list(islice(sentences, size))
            for name, contender in contenders.items():
                results[name].append(contender.run(texts, callers))
            limits.append(OPERATIONS * sum(map(len, tokenizer.encode_batch(texts))) / int8_rate())
        memory = {name: contender.megabytes() for name, contender in contenders.items()}

    def per_round(name: str) -> Any:
        """What the ratio compares: for one caller its median latency, else the time for all."""
        return np.array([np.median(r["latencies"]) if callers == 1 else r["seconds"] for r in results[name]])

    rows = []
    for name, own in results.items():
        latencies = [
            f"{1000 * value:.1f}" for value in np.percentile([x for r in own for x in r["latencies"]], [50, 99])
        ]
        agreement = np.mean([np.equal(a["labels"], b["labels"]) for a, b in zip(own, results["esgscore"], strict=True)])
        rate, ratio = size / np.median([r["seconds"] for r in own]), np.median(per_round(name) / per_round("esgscore"))
        rows.append(
            [
                name,
                f"{rate:.0f}",
                *latencies[: 2 * bool(callers)],
                f"{memory[name]:,.0f}",
                f"{ratio:.2f}",
                f"{agreement:.1%}",
            ]
        )
    if not callers:
        ratio = np.median(limits / per_round("esgscore"))
        rows.append(["the machine's int8 limit", f"{size / np.median(limits):.0f}", "", f"{ratio:.2f}", ""])
    timings = ["p50, ms", "p99, ms"][: 2 * bool(callers)]
    print_table([load, "Texts a second", *timings, "MB", "esgscore's lead", "Same likeliest topic"], rows)


@click.command()
@data_option
@click.option("--folder", type=click.Path(path_type=Path), default="runs/peers", help="Keeps the peers' environments.")
@click.option("--load", "loads", type=click.Choice(list(LOADS)), multiple=True, default=list(LOADS))
@click.option("--rounds", default=5)
def main(data: Path, folder: Path, loads: tuple[str, ...], rounds: int) -> None:
    folder = folder.absolute()
    if not (folder / "fused-int8.onnx").exists():
        from weights import save_for_peers

        save_for_peers(find_bundles(tasks=["topics"])[0], folder)
    sentences = distinct_sentences(data, reports=True)
    named = commands(folder, list(islice(sentences, 64)))
    for load in loads:
        race(load, named[load], sentences, rounds, folder)
    print("\n* One scale per batch, so an answer depends on the texts beside it.")


if __name__ == "__main__":
    main()
