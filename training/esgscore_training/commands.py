"""`esgscore data` and `train`. The heavy imports wait until a command runs."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esgscore.options import log_progress
from esgscore_server.tasks import TASKS
from esgscore_training.options import data_folder
from esgscore_training.own.options import model_options, monitor_options, own_model

if TYPE_CHECKING:
    from esgscore_server.manifest import Description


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
@click.argument("recipe", required=False)
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="The run's folder."
)
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    default="data",
    envvar="ESGSCORE_DATA",
    show_envvar=True,
    help="For a recipe, the folder of public data. For --task, your labelled table.",
)
@click.option("--task", type=click.Choice(list(TASKS)), help="Train on your own table, in place of a recipe.")
@click.option("--text-column", default="text", help="In your table.")
@click.option("--label-column", default="label", help="In your table.")
@model_options
@click.option("--compare/--no-compare", default=True, help="Score the shipped model on your dev rows too.")
@monitor_options
def train(recipe: str | None, output: Path, data: Path, **options: Any) -> None:
    """Train an adapter model from a recipe, or from your own labelled table.

    RECIPE is a TOML file or the name of a shipped one, such as "topics". In its place, give --task and
    a table as --data. The same command resumes a run that was stopped.
    """
    source_of = click.get_current_context().get_parameter_source
    given = {name for name in options if source_of(name) == click.core.ParameterSource.COMMANDLINE}
    if recipe and (extra := given - {"seed", "metrics_file", "pushgateway"}):
        raise click.UsageError(f"a recipe says how to train; {min(extra).replace('_', '-')} is for your own table")
    if data.is_file() != bool(options["task"]) or not (recipe or options["task"]):
        raise click.UsageError("give a RECIPE, or --task with the file of your labelled table as --data")

    from esgscore_training.monitoring import Monitor

    log_progress()
    monitor = Monitor(options["metrics_file"], options["pushgateway"])
    description = _from_recipe(recipe, options["seed"], data, output) if recipe else _from_table(data, options, output)
    click.echo(f"Next: esgscore export {output} -o models")
    monitor.report(description, sum(source.examples for source in description.sources), description.scores)


def _from_recipe(name: str, seed: int | None, folder: Path, output: Path) -> "Description":
    from esgscore_training.dataset import load_dataset
    from esgscore_training.recipe import read_recipe
    from esgscore_training.trainer import Trainer

    recipe = read_recipe(name)
    if seed is not None:
        recipe = recipe.model_copy(update={"schedule": recipe.schedule.model_copy(update={"seed": seed})})
    return _announced(Trainer(recipe, load_dataset(recipe, folder), output).train())


def _from_table(path: Path, options: dict[str, Any], output: Path) -> "Description":
    from esgscore_training.evaluation.own_file import Columns
    from esgscore_training.own.comparison import compare_with_shipped
    from esgscore_training.own.model import OWN
    from esgscore_training.own.table import table_dataset
    from esgscore_training.trainer import Trainer

    model = own_model(options)
    columns = Columns(options["text_column"], options["label_column"], options["group_column"])
    recipe, dataset = table_dataset(path, columns, model)
    learner = model.learner(recipe)
    description = _announced(Trainer(recipe, dataset, output, learner).train())
    scores = dict(description.scores)
    for subject, own, shipped, gain in compare_with_shipped(learner, dataset.dev[OWN]) if options["compare"] else ():
        verdict = "Yours is better" if gain.low > 0 else "Keep the shipped" if gain.high < 0 else "Too close to tell"
        click.echo(
            f"Dev macro-F1 on {subject}: yours {own.value:.3f}, shipped {shipped.value:.3f}. "
            f"{verdict} ({gain.low:+.3f} to {gain.high:+.3f})."
        )
        scores |= {f"{subject}: macro-F1": own.value, f"{subject}: macro-F1, shipped": shipped.value}
    return description.model_copy(update={"scores": scores})


def _announced(description: "Description") -> "Description":
    for name, score in description.scores.items():
        click.echo(f"{name} {score:.3f}")
    return description
