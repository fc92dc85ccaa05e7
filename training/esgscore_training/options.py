"""What the training commands share."""

from pathlib import Path

import click

data_folder = click.option(
    "--data",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="data",
    envvar="ESGSCORE_DATA",
    show_envvar=True,
    help="The folder of public data.",
)
study_folder = click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="The study's folder."
)
