"""Times `esgscore score` on NDC pages beside the server's own throughput, and searches of a stored corpus.

python benchmarks/corpus.py --data DIR
"""

import random
import statistics
import subprocess
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import click
import psutil
from speed import COMMAND, running_server, seconds

from esgscore import Claim, Client, read_themes
from esgscore.documents import read_document, split_sentences
from esgscore.table_writer import write_table
from esgscore_training.sources.ndc import sdg_titles

# The size of the P-BAAL paper's job.
PARAGRAPHS, THEMES = 37_456, 97


def run_command(*arguments: object) -> tuple[float, float]:
    """Its seconds, and its peak resident MB."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - started, peak / 1e6


def time_scoring(pages: list[Path], count: int, scratch: Path, server_options: list[str]) -> None:
    print(f"{'Pages':>6}{'distinct':>10}{'seconds':>9}{'a second':>10}{'of the server':>15}{'client MB':>11}")
    with running_server(*server_options) as (target, _), Client(target) as client, ThreadPoolExecutor(1) as pool:
        for chosen in (pages[: count // 10], pages[:count]):
            texts = list({s.scored_text for page in chosen for s in split_sentences(read_document(page).paragraphs)})
            elapsed, peak = run_command("score", *chosen, "-o", scratch / "scores.csv", "--force", "--target", target)
            sample, started = texts[:3000], time.perf_counter()
            classified = pool.submit(client.classify_sentences, sample)
            client.identify_esg_issues(sample)
            classified.result()
            own, rate = len(sample) / (time.perf_counter() - started), len(texts) / elapsed
            print(f"{len(chosen):6}{len(texts):10,}{elapsed:9.1f}{rate:10.0f}{rate / own:15.0%}{peak:11.0f}")


def time_search(pages: list[Path], data: Path, scratch: Path) -> None:
    countries: dict[str, str] = {}
    for page in pages:
        if len(countries) < PARAGRAPHS:
            countries |= {paragraph.scored_text: page.name[:3] for paragraph in read_document(page).paragraphs}
    write_table(scratch / "paragraphs.csv", {"text": str, "country": str}, islice(countries.items(), PARAGRAPHS))
    elapsed, peak = run_command("index", scratch / "paragraphs.csv", "-o", scratch / "ndcs")
    print(f"\nIndexing {PARAGRAPHS:,} paragraphs: {elapsed:.0f} s, {peak:.0f} MB")
    targets = list(sdg_titles(data, "en").values())
    themes = list(islice(chain((theme.text for theme in read_themes()), targets), THEMES))
    with running_server("--corpus", str(scratch / "ndcs")) as (target, _), Client(target) as client:

        def search(asked: list[str], filters: dict[str, str] | None = None) -> None:
            client.score_relevance(asked, corpus="ndcs", filters=filters)

        def check(claim: str) -> None:
            client.check_claims([Claim(text=f"The country will invest in {claim}.")], corpus="ndcs")

        country = {"country": pages[0].name[:3]}
        for name, times in {
            f"{THEMES} themes": [seconds(search, themes) for _ in range(3)],
            f"{THEMES} SDG targets": [seconds(search, targets[-THEMES:]) for _ in range(3)],
            "One theme": [seconds(search, [theme]) for theme in themes],
            "One theme, one country": [seconds(search, [theme], country) for theme in themes],
            "One claim": [seconds(check, theme) for theme in themes[:9]],
        }.items():
            print(f"{name:26}{1000 * statistics.median(times):8.0f} ms")


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="data", envvar="ESGSCORE_DATA")
@click.option("--pages", "count", default=20, help="Pages to score, and then a tenth of them; 0 for none.")
@click.option("--search/--no-search", default=True)
@click.option("--models", help="Bundles to score with in place of the shipped ones.")
def main(data: Path, count: int, search: bool, models: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder, tarfile.open(data / "ndc_html.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        pages = sorted(Path(folder).rglob("*.html"))
        random.Random(0).shuffle(pages)
        if count:
            time_scoring(pages, count, Path(folder), ["--models", models] if models else [])
        if search:
            time_search(pages, data, Path(folder))


if __name__ == "__main__":
    main()
