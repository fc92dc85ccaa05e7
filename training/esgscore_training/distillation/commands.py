"""`esgscore distill` and `pretrain`. The heavy imports wait until a command runs."""

from pathlib import Path

import click

from esgscore.errors import InvalidInputError
from esgscore.options import FILE, log_progress
from esgscore_training.options import data_folder

_FOLDER = click.Path(file_okay=False, path_type=Path)
_TEXTS = click.Path(readable=False)
_text_column = click.option("--text-column", default="text", help="In tables.")


@click.command()
@click.argument("teachers", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", type=_FOLDER, required=True, help="The run's folder.")
@click.option("--text", "paths", type=_TEXTS, multiple=True, help="Your documents or tables, unlabelled; repeatable.")
@click.option("--labelled", type=FILE, help="Your labelled table, for a single teacher.")
@_text_column
@click.option("--label-column", default="label", help="In --labelled.")
@click.option("--group-column", help="In --labelled: rows that are alike, and stay on one side of the dev split.")
@click.option("--recipe", "name", default="student", help='A TOML file, "student", or the paper\'s "dare".')
@click.option(
    "--public/--no-public",
    default=None,
    help="Also learn from the recipe's public texts. [default: if you give none of your own]",
)
@data_folder
def distill(
    teachers: tuple[Path, ...],
    output: Path,
    paths: tuple[str, ...],
    labelled: Path | None,
    text_column: str,
    label_column: str,
    group_column: str | None,
    name: str,
    public: bool | None,
    folder: Path,
) -> None:
    """Distil a small, fast student from one or several models.

    TEACHERS are runs of `esgscore train` or bundles, each of another task; with none, the shipped models
    that the recipe has texts for. The same command resumes a run that was stopped.
    """
    from esgscore_export.student_run import save_student
    from esgscore_server.bundle import SHIPPED
    from esgscore_server.engine import choose_device
    from esgscore_server.model import Loader
    from esgscore_training.distillation.course import Course
    from esgscore_training.distillation.curve import plot_divergence
    from esgscore_training.distillation.distiller import Distiller
    from esgscore_training.distillation.graduation import describe_heads
    from esgscore_training.distillation.own_texts import own_pool, read_texts
    from esgscore_training.distillation.pool import load_pools
    from esgscore_training.distillation.recipe import read_student_recipe
    from esgscore_training.distillation.teachers import open_teacher
    from esgscore_training.evaluation.own_file import Columns

    log_progress()
    recipe, memory, loader = read_student_recipe(name), output / "teachers", Loader(device=choose_device("auto"))
    public = not (paths or labelled) if public is None else public
    if not (folders := teachers or [SHIPPED / task for task in recipe.heads]):
        raise click.UsageError("name a teacher")
    if labelled and len(folders) > 1:
        raise click.UsageError("--labelled needs a single teacher")
    if output.exists() and any(output.iterdir()) and not memory.exists():
        raise InvalidInputError(f"{output} holds files but no student's run; choose another folder")
    texts = read_texts(paths, text_column) if paths else []
    opened = [open_teacher(teacher, loader, memory) for teacher in folders]
    models = [teacher.description for teacher in opened]
    if public and (missing := [model.task for model in models if model.task not in recipe.heads]):
        raise InvalidInputError(f"the recipe has no public texts for {missing[0]}; give --text or --labelled")
    pools = load_pools(recipe.heads, models, folder) if public else []
    if texts or labelled or not public:
        columns = Columns(text_column, label_column, group_column)
        pools = [own_pool(m, texts, labelled, columns, pools[at] if pools else None) for at, m in enumerate(models)]

    memory.mkdir(parents=True, exist_ok=True)
    course = Course(opened, pools, recipe, folder)
    distiller = Distiller(recipe, course, output)
    distiller.train()
    heads = describe_heads(recipe, course, distiller)
    save_student(output, distiller.student, heads, course.vocabulary.tokenizer)
    if distiller.selector:
        plot_divergence({"selector": distiller.selector.episodes}, output / "divergence.png")
    for head in heads:
        click.echo("\n".join(f"{head.task}, {measure} {score:.3f}" for measure, score in head.scores.items()))
    click.echo(f"Next: esgscore export {output} -o models")


@click.command()
@click.argument("paths", nargs=-1, type=_TEXTS, required=True)
@click.option("-o", "--output", type=_FOLDER, required=True, help="The new backbone's folder.")
@click.option(
    "--backbone",
    default="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    help="A Hugging Face name or a folder.",
)
@click.option("--epochs", type=click.IntRange(1), default=1, help="Passes over the texts.")
@_text_column
def pretrain(paths: tuple[str, ...], output: Path, backbone: str, epochs: int, text_column: str) -> None:
    """Adapt a backbone to your unlabelled documents, by masked language modelling.

    PATHS are as for `esgscore score`. The same command resumes a run that was stopped.
    """
    from esgscore_training.distillation import pretraining
    from esgscore_training.distillation.own_texts import read_texts

    log_progress()
    before, after = pretraining.pretrain(backbone, None, read_texts(paths, text_column), epochs, output)
    click.echo(f"The loss on held-out texts went from {before:.2f} to {after:.2f}.")
    click.echo(f"Next: name {output} as the backbone when you train")
