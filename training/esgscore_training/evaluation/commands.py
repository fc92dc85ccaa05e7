"""`esgscore evaluate`. The heavy imports wait until it runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from esgscore.options import FILE, log_progress, models_option, tier_option
from esgscore_training.options import data_folder

if TYPE_CHECKING:
    from esgscore.jobs import Tier


@click.command()
@click.argument("benchmarks", nargs=-1)
@click.option("--split", type=click.Choice(["dev", "test"]), default="test", help="Choose on dev; report test.")
@click.option("--file", type=FILE, help="Score your own labelled table for the one task named.")
@click.option("--text-column", default="text", help="In --file.")
@click.option("--label-column", default="label", help="In --file.")
@click.option("--group-column", help="In --file: rows that are alike, such as a report's, for the intervals.")
@click.option("--per-label", is_flag=True, help="Print each label's figures, as --file always does.")
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="A new folder for tables and plots."
)
@click.option("--record", is_flag=True, help="Write the test scores into the cards of the bundles in --models.")
@tier_option
@models_option
@data_folder
def evaluate(
    benchmarks: tuple[str, ...],
    split: Literal["dev", "test"],
    file: Path | None,
    text_column: str,
    label_column: str,
    group_column: str | None,
    per_label: bool,
    output: Path | None,
    record: bool,
    tier: "Tier",
    models: Path | None,
    folder: Path,
) -> None:
    """Score the models through the serving code, on public benchmarks or your own labels.

    BENCHMARKS are names of benchmarks or of tasks; with none, all are run. Each figure has a 95%
    bootstrap interval.
    """
    from esgscore_server.bundle import find_bundles
    from esgscore_server.limits import NO_LIMITS
    from esgscore_server.startup import open_scorer
    from esgscore_server.tasks import TASKS
    from esgscore_training.evaluation import own_file, report
    from esgscore_training.evaluation.benchmarks import run_benchmarks

    log_progress()
    if record and (file or split != "test" or not models or tier == "balanced"):
        raise click.UsageError("--record needs --models, the benchmarks' test split, and the fast or accurate tier")
    if output and output.exists() and any(output.iterdir()):
        raise click.UsageError(f"{output} is not empty; choose another folder")
    if file:
        if len(benchmarks) != 1 or benchmarks[0] not in TASKS:
            raise click.UsageError(f"with --file, name one task: {', '.join(TASKS)}")
        bundles = find_bundles(models, benchmarks, students=tier != "accurate")
        model = bundles[0].manifest
        examples = own_file.read_labelled(file, own_file.Columns(text_column, label_column, group_column), model)
        with open_scorer(bundles, NO_LIMITS, tier=tier) as scorer:
            findings = own_file.file_findings(scorer, model, examples)
            report.report(((model.task, found) for found in findings), True, output)
    else:
        figures = report.report(run_benchmarks(benchmarks, split, models, folder, tier), per_label, output)
        if record and models:
            report.record(figures, models, students=tier == "fast")
