"""The options that `esgscore train` and `esgscore label` share."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esgscore.options import together

if TYPE_CHECKING:
    from esgscore_training.own.model import OwnModel

COUNT = click.IntRange(1)

model_options = together(
    click.option("--label", "labels", multiple=True, help="A label of your own; repeatable."),
    click.option("--multi-label/--single-label", default=None, help="Any labels a text, or one. [default: the task's]"),
    click.option("--backbone", help="Start from this bare backbone. [default: the task's shipped model]"),
    click.option(
        "--adapter", type=click.Choice(["lora", "bottleneck", "prefix", "mam"]), help="On --backbone. [default: mam]"
    ),
    click.option("--tuned-layers", type=COUNT, help="Tune only so many top layers, which is faster. [default: all]"),
    click.option("--language", "languages", multiple=True, help="One that the model reads; repeatable."),
    click.option("--name", help="The model's id in answers. [default: own-TASK]"),
    click.option("--epochs", type=COUNT, help="Passes over the labels."),
    click.option("--seed", type=click.IntRange(0, 2**32), help="For the split, the first weights and the batches."),
    click.option(
        "--group-column", help="Texts that are alike, such as a report's, and never in both training and dev."
    ),
)
monitor_options = together(
    click.option(
        "--metrics-file",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write the time and scores here, in Prometheus's text format.",
    ),
    click.option("--pushgateway", metavar="URL", help="Push them to this Prometheus Pushgateway."),
)


def own_model(options: dict[str, Any]) -> "OwnModel":
    from esgscore_training.own.model import OwnModel

    return OwnModel(**{field.name: options[field.name] for field in fields(OwnModel)})
