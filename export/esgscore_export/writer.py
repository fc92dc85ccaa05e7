"""Writes a bundle, but only after the serving code has shown that it answers as the torch model does."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import onnx
import torch

from esgscore.errors import InvalidInputError, ModelError
from esgscore_export.card import model_card, write_manifests
from esgscore_server.backbone import TOKENIZER
from esgscore_server.bundle import (
    CARD,
    GRAPH,
    MANIFEST,
    PROBE_LIST,
    PROBES,
    Bundle,
    Probe,
    checksum,
    read_bundles,
)
from esgscore_server.cache import Cache
from esgscore_server.decisions import Floats
from esgscore_server.graph import optimise
from esgscore_server.manifest import Backbone, Description, Manifest
from esgscore_server.model import PROBE_TOLERANCE, Loader, probe_error, relative_error
from esgscore_server.staging import staged_folder
from esgscore_server.windows import Row, Windower, pad

Precision = Literal["int8", "fp32"]

_FP32_TOLERANCE = 1e-3
# Leaves room below what loading allows, for processors that round differently.
_INT8_TOLERANCE = PROBE_TOLERANCE * 2 / 3

_PROBE_TEXTS = (
    "Floods",
    "The grid will add 300 MW of wind power by 2030.",
    "Regulators fined the mine for polluting the river.",
    "La sécheresse menace les récoltes dans le nord du pays.",
    "董事会批准了新的减排目标。",
)


@dataclass(frozen=True)
class Exported:
    """A model as ONNX, beside the torch model that it has to match."""

    # One per task. They read texts alike.
    descriptions: Sequence[Description]
    graph: onnx.ModelProto
    tokenizer: Path
    # None: the graph holds every weight, and the bundle its tokenizer.
    backbone: Backbone | None
    reference: Callable[..., torch.Tensor]

    @property
    def description(self) -> Description:
        return self.descriptions[0]

    @property
    def folder_name(self) -> str:
        if self.description.student is None:
            return self.description.task
        return "student" if len(self.descriptions) > 1 else f"{self.description.task}-student"


def write_bundle(exported: Exported, target: Path, precision: Precision = "int8") -> list[Bundle]:
    """Writes `target`, replacing a bundle that is there. On any failure it is left as it was."""
    if target.exists() and any(target.iterdir()) and not (target / MANIFEST).exists():
        raise InvalidInputError(f"{target} holds files but is no bundle; choose another folder")
    description, windower = exported.description, Windower(exported.tokenizer)
    sides = 2 if description.reads_pairs else 1
    groups = [[_PROBE_TEXTS[index - side] for side in range(sides)] for index in range(len(_PROBE_TEXTS))]
    rows = [windower.first_row(texts, description.window_tokens) for texts in groups]
    probes = [
        Probe(texts=texts, outputs=[round(value, 5) for value in outputs])
        for texts, outputs in zip(groups, _torch_outputs(exported, rows).tolist(), strict=True)
    ]
    longest = windower.first_row(
        [" ".join(_PROBE_TEXTS * description.window_tokens)] * sides, description.window_tokens
    )

    with staged_folder(target) as staged:
        loader = Loader(Cache(staged.with_name("cache")))
        (staged / PROBES).write_bytes(PROBE_LIST.dump_json(probes))
        if exported.backbone is None:
            shutil.copyfile(exported.tokenizer, staged / TOKENIZER)

        exact = loader.load_unprobed(_describe(staged, exported, "fp32")[0])
        # None of these has the traced shape: one short row, padded rows, and a full window.
        for batch in (rows[:1], rows, [longest, *rows[:2]]):
            if (error := _parity_error(exact.engine.run, exported, batch)) > _FP32_TOLERANCE:
                shape = pad(batch)["input_ids"].shape
                raise ModelError(
                    f"no bundle was written: at shape {shape} the ONNX outputs differ from torch's by {error:.2%}. "
                    "This model or adapter does not export faithfully; choose another"
                )
        bundles = _describe(staged, exported, precision)
        if (error := probe_error(loader.load_unprobed(bundles[0]), probes)) > _INT8_TOLERANCE:
            raise ModelError(
                f"no bundle was written: in int8 the outputs differ from torch's by {error:.0%}; "
                "export it with --precision fp32"
            )
        (staged / CARD).write_text(model_card(bundles), encoding="utf-8")
    return [Bundle(target, bundle.manifest) for bundle in bundles]


def _describe(folder: Path, exported: Exported, precision: Precision) -> list[Bundle]:
    graph = exported.graph
    if exported.description.student:  # stored as it is served
        graph = optimise(graph, None, precision)
    (folder / GRAPH).write_bytes(graph.SerializeToString())
    files = {path.name: checksum(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST}
    whole: dict[str, Any] = {"backbone": exported.backbone, "precision": precision, "files": files}
    write_manifests(folder, [Manifest(**dict(description), **whole) for description in exported.descriptions])
    return read_bundles(folder)


def _torch_outputs(exported: Exported, rows: Sequence[Row]) -> Floats:
    """Row by row, so that a graph which mishandles padding cannot agree with it."""
    try:
        with torch.no_grad():
            inputs = ({name: torch.from_numpy(array) for name, array in pad([row]).items()} for row in rows)
            return torch.cat([exported.reference(**tensors) for tensors in inputs]).numpy()
    except (IndexError, RuntimeError) as error:
        window = exported.description.window_tokens
        raise ModelError(f"the model cannot read windows of {window} tokens ({error}); lower them") from error


def _parity_error(run: Callable[[Sequence[Row]], Floats], exported: Exported, rows: Sequence[Row]) -> float:
    expected = _torch_outputs(exported, rows)
    try:
        return relative_error(run(rows), expected)
    except Exception:  # a graph tied to the traced shape fails inside ONNX Runtime
        return float("inf")
