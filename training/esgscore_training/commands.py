"""`esgscore data` and `train`. The heavy imports wait until a command runs."""

from collections import Counter
from pathlib import Path

import click

from esgscore.options import log_progress
from esgscore_training.options import data_folder


@click.group()
def data() -> None:
    """List or download the public training data."""


@data.command("list")
@data_folder
def list_sources(folder: Path) -> None:
    """Show every source, its terms, and its examples per split."""
    from esgscore_training.examples import MissingDataError
    from esgscore_training.sources import SOURCES

    click.echo(f"{'source':20}{'task':11}{'use':6}{'train':>7}{'dev':>6}{'test':>6}  terms")
    for source in SOURCES.values():
        try:
            counts = Counter(example.split for example in source.load(folder))
            sizes = f"{counts['train']:7}{counts['dev']:6}{counts['test']:6}"
        except MissingDataError:
            sizes = f"{'not in the folder':>19}"
        click.echo(f"{source.name:20}{source.task:11}{source.use:6}{sizes}  {source.terms}")


@data.command()
@data_folder
def fetch(folder: Path) -> None:
    """Download whatever the data folder lacks, from pinned upstream commits."""
    from esgscore_training.fetch import fetch_all

    log_progress()
    fetch_all(folder)


@click.command()
@click.argument("recipe")
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="The run's folder."
)
@click.option("--seed", type=int, help="Replaces the recipe's seed.")
@data_folder
def train(recipe: str, output: Path, seed: int | None, folder: Path) -> None:
    """Train an adapter model from a recipe.

    RECIPE is a TOML file or the name of a shipped one, such as "topics". The same command resumes a
    run that was stopped.
    """
    from esgscore_training.dataset import load_dataset
    from esgscore_training.recipe import read_recipe
    from esgscore_training.trainer import Trainer

    log_progress()
    plan = read_recipe(recipe)
    if seed is not None:
        plan = plan.model_copy(update={"schedule": plan.schedule.model_copy(update={"seed": seed})})
    description = Trainer(plan, load_dataset(plan, folder), output).train()
    for name, score in description.scores.items():
        click.echo(f"{name} {score:.3f}")
    click.echo(f"Next: esgscore export {output} -o models")
