"""Times `esgscore score` on NDC pages, and searches of a stored corpus.

python benchmarks/corpus.py --data DIR
"""

import random
import statistics
import subprocess
import tarfile
import tempfile
import time
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import click
import psutil
import pyarrow.parquet
from harness import COMMAND, data_option, print_table, running_server, seconds

from esgscore import Claim, Client, read_themes
from esgscore.documents import read_document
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


def time_scoring(pages: list[Path], scratch: Path) -> None:
    """With an embedded server, so the times take in its start. The peak is the command's own."""
    rows = []
    for tier, count in (("accurate", 2), ("accurate", 20), ("balanced", 20), ("fast", 20), ("fast", len(pages))):
        output = scratch / "scores.parquet"
        elapsed, peak = run_command("score", *pages[:count], "-o", output, "--force", "--tier", tier)
        passages = pyarrow.parquet.read_metadata(output).num_rows
        rows.append([tier, str(count), f"{passages:,}", f"{elapsed:.1f}", f"{passages / elapsed:,.0f}", f"{peak:.0f}"])
    print_table(["Tier", "Pages", "Sentences", "Seconds", "A second", "Peak MB"], rows)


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
@data_option
@click.option("--score/--no-score", default=True)
@click.option("--search/--no-search", default=True)
def main(data: Path, score: bool, search: bool) -> None:
    with tempfile.TemporaryDirectory() as folder, tarfile.open(data / "ndc_html.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        pages = sorted(Path(folder).rglob("*.html"))
        random.Random(0).shuffle(pages)
        if score:
            time_scoring(pages, Path(folder))
        if search:
            time_search(pages, data, Path(folder))


if __name__ == "__main__":
    main()
