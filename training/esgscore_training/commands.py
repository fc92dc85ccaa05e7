"""`esgscore data`, `train` and `evaluate`. The heavy imports wait until a command runs."""

from collections import Counter
from pathlib import Path
from typing import Literal

import click

from esgscore.options import FILE, log_progress, models_option

_data_folder = click.option(
    "--data",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="data",
    envvar="ESGSCORE_DATA",
    show_envvar=True,
    help="The folder of public data.",
)


@click.group()
def data() -> None:
    """List or download the public training data."""


@data.command("list")
@_data_folder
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
@_data_folder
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
@_data_folder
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


@click.group()
def reproduce() -> None:
    """Run a paper's experiments, or cross-validate a recipe. The same command resumes a stopped one."""


_study_folder = click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="The study's folder."
)


@reproduce.command("ndc")
@click.argument("pages", nargs=-1, type=FILE)
@click.option("--keywords", type=FILE, help="A table with the columns topic and keyword. [default: the project's]")
@click.option("--recipe", "recipes", multiple=True, help="A model to train too, such as ndc-bert; repeatable.")
@_study_folder
@_data_folder
def reproduce_ndc(
    pages: tuple[Path, ...], keywords: Path | None, recipes: tuple[str, ...], output: Path, folder: Path
) -> None:
    """Label sentences from the headers above them, and score classifiers on those labels.

    PAGES are HTML files; with none, the English first NDCs of the data folder. The labels are
    written to OUTPUT/weak_labels.csv.
    """
    from esgscore_training.evaluation.report import report
    from esgscore_training.recipe import read_recipe
    from esgscore_training.studies.ndc_paper import ndc_paper

    log_progress()
    report(ndc_paper(pages, keywords, list(map(read_recipe, recipes)), folder, output))


@reproduce.command("esg")
@click.option(
    "--method",
    "methods",
    type=click.Choice(["svm", "svm-words", "fine-tuned"]),
    multiple=True,
    default=["svm", "svm-words"],
    help="Repeatable.",
)
@click.option(
    "--apart",
    "units",
    type=click.Choice(["rows", "articles"]),
    multiple=True,
    default=["rows", "articles"],
    help="What the folds keep apart; repeatable.",
)
@click.option("--train-on", type=click.Choice(["all", "european"]), default="all", help="The training languages.")
@click.option("--folds", type=click.IntRange(1, 5), default=5, help="How many of the five folds to run.")
@click.option("--recipe", default="esg-paper", help="How to fine-tune. Its backbone is also the frozen encoder.")
@click.option(
    "--translate",
    type=(click.Choice(["fr", "zh"]), str),
    metavar="fr|zh MODEL",
    multiple=True,
    help="Translate a language into English first, with a Hugging Face model; repeatable.",
)
@click.option("--translate-prompt", default="", help="Put before each text, for models such as T5.")
@_study_folder
@_data_folder
def reproduce_esg(
    methods: tuple[str, ...],
    units: tuple[str, ...],
    train_on: str,
    folds: int,
    recipe: str,
    translate: tuple[tuple[str, str], ...],
    translate_prompt: str,
    output: Path,
    folder: Path,
) -> None:
    """Compare a frozen encoder with fine-tuning, on folds of English, French and Chinese ESG news."""
    from esgscore_training.evaluation.report import report
    from esgscore_training.recipe import read_recipe
    from esgscore_training.studies.esg_paper import EsgPaper, paper_examples
    from esgscore_training.studies.translation import translated

    log_progress()
    plan, examples = read_recipe(recipe), paper_examples(folder)
    if translate:
        examples = translated(examples, dict(translate), translate_prompt, output / "translations")
    report(EsgPaper(examples, plan, train_on == "european", folds, folder, output).figures(methods, units))


@reproduce.command("folds")
@click.argument("recipe", default="topics")
@_study_folder
@_data_folder
def reproduce_folds(recipe: str, output: Path, folder: Path) -> None:
    """Score a topics recipe on three folds of countries."""
    from esgscore_training.evaluation.report import report
    from esgscore_training.recipe import read_recipe
    from esgscore_training.studies.folds import country_folds

    log_progress()
    report((("sectors", found) for found in country_folds(read_recipe(recipe), folder, output)), per_label=True)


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
@models_option
@_data_folder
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
    if record and (file or split != "test" or not models):
        raise click.UsageError("--record needs --models and the benchmarks' test split")
    if output and output.exists() and any(output.iterdir()):
        raise click.UsageError(f"{output} is not empty; choose another folder")
    if file:
        if len(benchmarks) != 1 or benchmarks[0] not in TASKS:
            raise click.UsageError(f"with --file, name one task: {', '.join(TASKS)}")
        [bundle] = find_bundles(models, benchmarks)
        model = bundle.manifest
        examples = own_file.read_labelled(file, own_file.Columns(text_column, label_column, group_column), model)
        with open_scorer([bundle], NO_LIMITS) as scorer:
            findings = own_file.file_findings(scorer, model, examples)
            report.report(((model.task, found) for found in findings), True, output)
    else:
        figures = report.report(run_benchmarks(benchmarks, split, models, folder), per_label, output)
        if record and models:
            report.record(figures, models)
