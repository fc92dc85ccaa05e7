"""Quality against throughput for every task and tier, and the fast tier against the BERT-base pipeline.

python benchmarks/tiers.py --data DIR
"""

import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import click
import numpy as np
import transformers
from harness import CLAIM, COMMAND, THEMES, data_option, distinct_sentences, print_table, running_server, seconds
from matplotlib.figure import Figure

from esgscore import Claim, Client
from esgscore.jobs import Tier
from esgscore.table_reader import read_table

SIZES: dict[Tier, int] = {"accurate": 700, "balanced": 1500, "fast": 6000}
# Per task, the figure that the chart shows.
HEADLINES = {
    "relevance": ("sdg", "accuracy"),
    "topics": ("sectors", "macro-F1"),
    "sentiment": ("disclosures", "macro-F1"),
    "esg": ("esg-news", "macro-F1, en"),
    "claims": ("climate-fever", "pairs, macro-F1"),
}


def quality(tier: Tier, data: Path, folder: Path) -> dict[str, float]:
    if not (figures := folder / tier / "figures.csv").exists():
        names = [benchmark for task, (benchmark, _) in HEADLINES.items() if task != "claims" or tier == "accurate"]
        subprocess.run([COMMAND, "evaluate", *names, "--tier", tier, "--data", data, "-o", figures.parent], check=True)
    found = {
        (c["benchmark"], c["measure"]): float(c["value"])
        for _, c in read_table(figures, ["benchmark", "measure", "value"])
    }
    return {task: found[key] for task, key in HEADLINES.items() if key in found}


def throughput(sentences: Iterator[str], rounds: int) -> dict[tuple[str, str], list[float]]:
    """By task and tier, sentences a second in each round. The pipeline's head is untrained, which costs the same."""
    pipeline = transformers.pipeline("text-classification", "google-bert/bert-base-uncased")
    rates = defaultdict(list)

    def measure(key: tuple[str, str], job: Callable[[list[str]], object], size: int) -> None:
        rates[key].append(size / seconds(job, list(islice(sentences, size))))

    with running_server() as (target, _), Client(target) as client:

        def check(texts: list[str]) -> None:
            client.check_claims(Claim(text=CLAIM, evidence=[text]) for text in texts)

        jobs: dict[str, Callable[..., object]] = {
            "relevance": partial(client.score_relevance, THEMES),
            "topics": partial(client.classify_sentences, facets=["topic"]),
            "sentiment": partial(client.classify_sentences, facets=["sentiment"]),
            "esg": client.identify_esg_issues,
        }
        pipeline(list(islice(sentences, 5)))
        for _ in range(rounds):
            for task, job in jobs.items():
                for tier, size in SIZES.items():
                    measure((task, tier), partial(job, tier=tier), size)
            measure(("claims", "accurate"), check, 150)
            measure(("BERT-base", "pipeline"), pipeline, 30)
    return rates


@click.command()
@data_option
@click.option("--folder", type=click.Path(path_type=Path), default="runs/tiers", help="Keeps each tier's test scores.")
@click.option("--chart", type=click.Path(path_type=Path), default="docs/tiers.png")
@click.option("--rounds", default=3)
def main(data: Path, folder: Path, chart: Path, rounds: int) -> None:
    scores = {tier: quality(tier, data, folder) for tier in SIZES}
    rates = {key: np.array(own) for key, own in throughput(distinct_sentences(data), rounds).items()}
    figure, rows = Figure(figsize=(7, 4), layout="constrained"), []
    axes = figure.subplots()
    for task, (_, measure) in HEADLINES.items():
        tiers = [tier for tier in SIZES if (task, tier) in rates]
        points = [(float(np.median(rates[task, tier])), scores[tier][task]) for tier in tiers]
        axes.plot(*zip(*points, strict=True), marker="o", label=f"{task}: {measure}")
        for tier, point in zip(tiers, points, strict=True):
            if task == "relevance":
                axes.annotate(tier, point, xytext=(0, 8), textcoords="offset points", ha="center")
            leads = (
                np.median(rates[task, tier] / rates[other]) for other in ((task, "accurate"), ("BERT-base", "pipeline"))
            )
            rows.append([task, tier, f"{point[0]:,.0f}", *(f"{lead:.1f}" for lead in leads)])
    axes.set(xscale="log", xlabel="sentences a second, over gRPC", ylabel="test score", ylim=(0.3, 0.95))
    axes.set_xticks(ticks := [100, 200, 500, 1000, 2000, 5000], [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    figure.savefig(chart, dpi=110)
    print_table(["Task", "Tier", "Sentences a second", "Times accurate", "Times the BERT-base pipeline"], rows)
    print(f"\nThe BERT-base pipeline: {np.median(rates['BERT-base', 'pipeline']):.1f} sentences a second")


if __name__ == "__main__":
    main()
