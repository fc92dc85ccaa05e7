"""`esgscore reproduce`. The heavy imports wait until a command runs."""

from pathlib import Path

import click

from esgscore.errors import InvalidInputError
from esgscore.options import FILE, log_progress
from esgscore_training.options import data_folder, study_folder


@click.group()
def reproduce() -> None:
    """Run a paper's experiments, or cross-validate a recipe. The same command resumes a stopped one."""


@reproduce.command("ndc")
@click.argument("pages", nargs=-1, type=FILE)
@click.option("--keywords", type=FILE, help="A table with the columns topic and keyword. [default: the project's]")
@click.option("--recipe", "recipes", multiple=True, help="A model to train too, such as ndc-bert; repeatable.")
@study_folder
@data_folder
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
@study_folder
@data_folder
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


@reproduce.command("active")
@click.option("--backbone", "backbones", multiple=True, help="Repeatable. [default: the recipe's]")
@click.option(
    "--adapter",
    type=click.Choice(["bottleneck", "prefix", "mam"]),
    default="bottleneck",
    help="The one on which strategies, steps and speed are compared.",
)
@click.option("--pool", type=click.IntRange(20), default=3000, help="How many training pairs may be labelled.")
@click.option("--seeds", type=click.IntRange(1), default=3)
@click.option("--recipe", default="p-baal", help="The data, the head, the tuned layers and the epochs.")
@study_folder
@data_folder
def reproduce_active(
    backbones: tuple[str, ...], adapter: str, pool: int, seeds: int, recipe: str, output: Path, folder: Path
) -> None:
    """Simulate P-BAAL on the relevance benchmark: adapters, strategies, steps and speed."""
    from esgscore_training.recipe import read_recipe
    from esgscore_training.studies.active_paper import ActivePaper, arms
    from esgscore_training.studies.active_report import report_curves

    log_progress()
    curves = ActivePaper(read_recipe(recipe), pool, folder, output).curves(backbones, arms(pool, adapter), seeds)
    report_curves(list(curves), adapter, pool, output)


@reproduce.command("folds")
@click.argument("recipe", default="topics")
@study_folder
@data_folder
def reproduce_folds(recipe: str, output: Path, folder: Path) -> None:
    """Score a topics recipe on three folds of countries."""
    from esgscore_training.evaluation.report import report
    from esgscore_training.recipe import read_recipe
    from esgscore_training.studies.folds import country_folds

    log_progress()
    report((("sectors", found) for found in country_folds(read_recipe(recipe), folder, output)), per_label=True)


@reproduce.command("dare")
@click.option(
    "--part",
    "parts",
    type=click.Choice(["ablation", "facts", "sweep"]),
    multiple=True,
    default=["ablation", "facts", "sweep"],
    help="Repeatable.",
)
@click.option("--teacher", default="dare-teacher", help="The teacher's recipe.")
@click.option("--student", default="dare", help="The student's recipe.")
@click.option("--seeds", type=click.IntRange(1), default=3, help="Students per row of the ablation.")
@study_folder
@data_folder
def reproduce_dare(parts: tuple[str, ...], teacher: str, student: str, seeds: int, output: Path, folder: Path) -> None:
    """Distil the DARE paper's student, with each of its parts left out in turn."""
    from esgscore_training.distillation.recipe import read_student_recipe
    from esgscore_training.evaluation.report import report
    from esgscore_training.recipe import read_recipe
    from esgscore_training.studies.dare_paper import DarePaper

    log_progress()
    if (plan := read_student_recipe(student)).augmentation is None:
        raise InvalidInputError(f"{student} has no [augmentation] to leave out; add one")
    output.mkdir(parents=True, exist_ok=True)
    study = DarePaper(read_recipe(teacher), plan, seeds, folder, output)
    report(finding for part in parts for finding in getattr(study, part)())
