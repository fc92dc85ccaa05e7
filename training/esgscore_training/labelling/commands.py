"""`esgscore label`. The heavy imports wait until a command runs, and only training and proposing import torch."""

import getpass
from pathlib import Path
from typing import Any

import click

from esgscore.options import FILE, finish, input_options, inputs_from
from esgscore_server.tasks import TASKS
from esgscore_training.own.options import COUNT, model_options, monitor_options, own_model

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)

project_folder = click.argument("folder", metavar="PROJECT", type=click.Path(file_okay=False, path_type=Path))
output_file = click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True)
force_option = click.option("--force", is_flag=True, help="Replace the output.")
size_option = click.option("--size", type=COUNT, help="This many, even past a stop. [default: the project's step]")


@click.group()
def label() -> None:
    """Teach a model your own labels, asking for as few as it can."""


@label.command()
@project_folder
@input_options("sentence")
@click.option("--task", type=click.Choice(list(TASKS)), required=True)
@click.option("--query", "queries", multiple=True, help="A theme or claim to pair with every text; repeatable.")
@click.option("--queries", "query_table", type=FILE, help="A table of them, with a `theme` or `claim` column.")
@model_options
@click.option("--strategy", type=click.Choice(["entropy", "committee", "diverse", "random"]), default="entropy")
@click.option("--step", type=COUNT, default=100, help="The size of a batch.")
@click.option("--decline", type=_SHARE, help="After the first, each batch takes this share of what is left.")
@click.option("--reset/--warm", default=True, help="Start each round from the first weights, or from the last round.")
@click.option("--sample", type=COUNT, default=2000, help="How many texts are ranked each round.")
@click.option("--dev-size", type=COUNT, default=200, help="How many labels measure the model.")
@click.option("--target", type=_SHARE, help="Stop at this dev macro-F1.")
@click.option("--budget", type=COUNT, help="Stop at this many labels.")
def init(folder: Path, queries: tuple[str, ...], query_table: Path | None, **options: Any) -> None:
    """Start a project from unlabelled documents or tables."""
    from esgscore.analysis.inputs import Reader
    from esgscore.table_reader import read_table
    from esgscore_training.active.plan import Plan
    from esgscore_training.label_cells import QUERY_COLUMNS
    from esgscore_training.labelling.start import start_project

    if query_table:
        column = QUERY_COLUMNS.get(options["task"], "theme")
        queries += tuple(row.cells[column] for row in read_table(query_table, [column]))
    reader = Reader(inputs_from(options), "sentence", [query_table] if query_table else [])
    plan = Plan(first=options["step"], **{name: options[name] for name in Plan.model_fields if name in options})
    asked = [query.strip() for query in queries if query.strip()]
    start_project(folder, reader, own_model(options), plan, asked, options["group_column"], options["dev_size"])
    click.echo(f"Started {folder}. Next: esgscore label next {folder} -o batch-1.xlsx")
    finish(reader.notices, reader.problems)


@label.command("next")
@project_folder
@output_file
@size_option
@click.option("--pending", is_flag=True, help="Write what was handed out and has not come back, and nothing new.")
@force_option
def next_batch(folder: Path, output: Path, size: int | None, pending: bool, force: bool) -> None:
    """Learn any new labels, and write the next batch: a table, or .json for Label Studio."""
    from esgscore.table_writer import check_output
    from esgscore_training.labelling import exchange, steps
    from esgscore_training.labelling.project import open_project

    check_output(output, force, [exchange.LABEL_STUDIO])
    with open_project(folder) as project:
        if batch := steps.pending(project)[:size] if pending else steps.next_batch(project, size):
            exchange.write_batch(output, batch, project.model, force)
            click.echo(f"Wrote {len(batch)} to {output}. Label them, then: esgscore label import {folder} FILE")
        else:
            click.echo("Wrote nothing.")


@label.command("import")
@project_folder
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--by", help="Whose labels these are. [default: each file counts as a person]")
@click.option("--final", is_flag=True, help="Overrule everyone's earlier labels for these texts.")
def import_files(folder: Path, files: tuple[Path, ...], by: str | None, final: bool) -> None:
    """Take labels from tables or Label Studio's JSON exports."""
    from esgscore_training.labelling.exchange import import_labels
    from esgscore_training.labelling.project import open_project

    with open_project(folder) as project:
        for path in files:
            counts = import_labels(project, path, by, final)
            click.echo(f"{path}: {', '.join(f'{count} {fate}' for fate, count in sorted(counts.items()))}")
            if counts["disputed"]:
                click.echo(
                    f"Disputed texts train nothing. List them with `esgscore label export {folder} --which disputed "
                    "-o FILE`, and import the decision with --final."
                )


@label.command()
@project_folder
@size_option
@click.option("--by", help="Whose labels these are. [default: your user name]")
def ask(folder: Path, size: int | None, by: str | None) -> None:
    """Label at the terminal: what is still out or, if nothing is, the next batch."""
    from esgscore_training.labelling import steps
    from esgscore_training.labelling.project import open_project
    from esgscore_training.labelling.prompt import ask_for_labels

    with open_project(folder) as project:
        batch = steps.pending(project)[:size] or steps.next_batch(project, size)
        ask_for_labels(project, batch, by or getpass.getuser())
        click.echo()
        steps.show(project)


@label.command()
@project_folder
@click.option("--reset", is_flag=True, help="Train from the first weights, on all labels.")
@monitor_options
def train(folder: Path, reset: bool, metrics_file: Path | None, pushgateway: str | None) -> None:
    """Learn the labels so far. The model is PROJECT/run."""
    from esgscore_training.labelling import steps
    from esgscore_training.labelling.project import RUN, open_project
    from esgscore_training.labelling.rounds import open_rounds
    from esgscore_training.monitoring import Monitor

    monitor = Monitor(metrics_file, pushgateway)
    with open_project(folder) as project, open_rounds(project) as rounds:
        rounds.train(reset)
        if not (progress := steps.show(project)).learned:
            raise click.ClickException("there is no training label yet; import a labelled batch first")
        click.echo(f"To serve it: esgscore export {folder / RUN} -o models")
        monitor.report(project.model, len(progress.learned), {s.name: s.value for _, s in progress.curve[-1:]})


@label.command()
@project_folder
def status(folder: Path) -> None:
    """Show the labels, the learning curve, and whether more labels still pay."""
    from esgscore_training.labelling import steps
    from esgscore_training.labelling.project import open_project

    with open_project(folder) as project:
        steps.show(project)


@label.command()
@project_folder
@output_file
@click.option("--which", type=click.Choice(["settled", "disputed", "history"]), default="settled")
@force_option
def export(folder: Path, output: Path, which: str, force: bool) -> None:
    """Write the labels as a table."""
    from esgscore_training.labelling.exchange import export_labels
    from esgscore_training.labelling.project import open_project

    with open_project(folder) as project:
        click.echo(f"Wrote {export_labels(project, output, which, force)} rows to {output}")
