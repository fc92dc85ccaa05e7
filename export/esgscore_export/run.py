"""The folder that `esgscore train` leaves for `esgscore export`."""

from pathlib import Path
from typing import Literal, TypeVar

import safetensors.torch
from pydantic import ValidationError
from torch import Tensor

from esgscore.errors import ModelError
from esgscore_export.network import Architecture, Network
from esgscore_server.manifest import Description, Record, describe

RUN_FILE = "run.json"
_WEIGHTS = "adapter.safetensors"

_Run = TypeVar("_Run", bound=Record)


class Run(Record):
    format_version: Literal[1] = 1
    architecture: Architecture
    description: Description


def save_run(folder: Path, network: Network, description: Description) -> None:
    # Half precision halves what a bundle ships, and changes less than int8 serving does.
    weights = {name: weight.half() for name, weight in network.tuned_weights().items()}
    safetensors.torch.save_file(weights, folder / _WEIGHTS)
    run = Run(architecture=network.architecture, description=description)
    (folder / RUN_FILE).write_text(run.model_dump_json(indent=2), encoding="utf-8")


def read_run(kind: type[_Run], file: Path, weights: Path, command: str) -> tuple[_Run, dict[str, Tensor]]:
    try:
        return kind.model_validate_json(file.read_bytes()), safetensors.torch.load_file(weights)
    except (ValidationError, safetensors.SafetensorError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else error
        raise ModelError(f"the run in {file.parent} is damaged ({cause}); repeat `esgscore {command}`") from None


def load_run(folder: Path) -> tuple[Network, Description]:
    run, weights = read_run(Run, folder / RUN_FILE, folder / _WEIGHTS, "train")
    network = Network(run.architecture, len(run.description.labels))
    network.load_tuned_weights(weights)
    return network.eval(), run.description
