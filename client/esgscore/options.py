"""What the packages' commands share."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from esgscore.analysis.inputs import Inputs

Command = Callable[..., None]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def setting(name: str, *declarations: str, **option: Any) -> Callable[[Command], Command]:
    """An option that an ESGSCORE_ variable sets too."""
    flags = declarations or [f"--{name.replace('_', '-')}"]
    return click.option(*flags, envvar=f"ESGSCORE_{name.upper()}", show_envvar=True, **option)


MODELS_HELP = "A folder of bundles, which replace the shipped ones of their tasks."
models_option = click.option("--models", type=FOLDER, help=MODELS_HELP)
tier_option = setting(
    "tier",
    type=click.Choice(["fast", "balanced", "accurate"]),
    default="accurate",
    help="fast: the student. balanced: the student, and the adapter model where it doubts.",
)


def input_options(default_unit: str) -> Callable[[Command], Command]:
    return together(
        click.argument("paths", nargs=-1, type=click.Path(allow_dash=True, readable=False)),
        click.option(
            "--unit",
            type=click.Choice(["sentence", "paragraph"]),
            help=f"What a passage is. [default: a {default_unit}; in a table, a cell]",
        ),
        click.option("--text-column", default="text", help="In tables."),
        click.option(
            "--metadata", type=FILE, help="A table with a `file` column, whose other columns describe the files."
        ),
        click.option("--name-pattern", help="Takes columns from file names, such as '{country}-{version}-*'."),
    )


def inputs_from(options: dict[str, Any]) -> "Inputs":
    from esgscore.analysis.inputs import Inputs

    if not options["paths"]:
        raise click.UsageError("name files, folders or globs, or - for standard input")
    named = {name: options[name] for name in ("paths", "unit", "text_column", "metadata", "name_pattern")}
    return Inputs(**named, shard=options.get("shard", (1, 1)))


def finish(notices: Sequence[str], problems: Sequence[str]) -> None:
    """Says what was left out. Where something could not be read, the exit status is 3."""
    for line in (*notices, *(f"Not read: {problem}" for problem in problems)):
        click.echo(line, err=True)
    if problems:
        raise SystemExit(3)


def log_progress() -> None:
    logging.basicConfig(format="%(message)s")
    for package in ("esgscore_server", "esgscore_training"):
        logging.getLogger(package).setLevel(logging.INFO)
