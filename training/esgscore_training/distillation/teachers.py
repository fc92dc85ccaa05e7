"""A teacher is a bundle, which answers through the serving code, or a run, which also shows its insides."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from esgscore.errors import InvalidInputError
from esgscore_export.run import RUN_FILE, load_run
from esgscore_server.batcher import Batcher
from esgscore_server.bundle import MANIFEST, Bundle, read_bundle
from esgscore_server.decisions import Floats
from esgscore_server.manifest import Description
from esgscore_server.model import Loader
from esgscore_server.windows import Row, Windower
from esgscore_training.batches import by_length, run_by_length, tensors
from esgscore_training.distillation.memory import OutputMemory
from esgscore_training.examples import Example
from esgscore_training.hardware import Hardware


def read_rows(windower: Windower, model: Description, examples: Sequence[Example]) -> list[Row]:
    """Each example's first window, after its query's where the model reads pairs."""
    order = {"query_then_text": ("query", "text"), "text_then_query": ("text", "query")}.get(model.reads, ("text",))
    return [windower.first_row([getattr(e, side) for side in order], model.window_tokens) for e in examples]


class Teacher:
    def __init__(self, description: Description, version: str, tokenizer_file: Path, memory: Path) -> None:
        self.description, self.version, self.tokenizer_file = description, version, tokenizer_file
        self._memory_folder = memory / version

    @cached_property
    def windower(self) -> Windower:
        return Windower(self.tokenizer_file)

    @cached_property
    def memory(self) -> OutputMemory:
        return OutputMemory(self._memory_folder, self._run)

    def outputs(self, examples: Sequence[Example]) -> Floats:
        """Before calibration."""
        return self.memory.outputs(read_rows(self.windower, self.description, examples))

    def word_table(self) -> Floats | None:
        raise NotImplementedError

    def _run(self, rows: list[Row]) -> Floats:
        raise NotImplementedError


class BundleTeacher(Teacher):
    def __init__(self, bundle: Bundle, loader: Loader, memory: Path) -> None:
        self._model = loader.load(bundle)
        self.windower = self._model.windower
        super().__init__(bundle.manifest.description(), bundle.version, self.windower.file, memory)

    def word_table(self) -> Floats | None:
        table = self._model.engine.embeddings
        return None if table is None else table.astype(np.float32)

    def _run(self, rows: list[Row]) -> Floats:
        with closing(Batcher(torch.get_num_threads())) as batcher:
            return self._model.own(batcher.submit(self._model.engine, rows).result())


class RunTeacher(Teacher):
    def __init__(self, folder: Path, memory: Path) -> None:
        self._network, description = load_run(folder)
        self._network.requires_grad_(False)
        self._hardware = Hardware(self._network)
        weights = b"".join(weight.float().numpy().tobytes() for weight in self._network.tuned_weights().values())
        version = hashlib.sha256(self._network.architecture.model_dump_json().encode() + weights).hexdigest()[:12]
        self._insides: dict[tuple[int, ...], tuple[Tensor, Tensor]] = {}
        super().__init__(description, version, self._network.tokenizer_file(memory / version), memory)

    def word_table(self) -> Floats:
        table: Floats = self._network.backbone.get_input_embeddings().weight.float().cpu().numpy()
        return table

    def insides(self, examples: Sequence[Example]) -> list[tuple[Tensor, Tensor]]:
        """Per example: the last layer's states, and its attention scores averaged over heads.

        With one head in the student, the error from that mean differs from the mean error by a constant.
        """
        rows = read_rows(self.windower, self.description, examples)
        new = [row for row in rows if tuple(row.tokens) not in self._insides]
        for batch in by_length(new):
            inputs = tensors([new[index] for index in batch], self._hardware.device)
            if not self._network.knows_token_types:
                del inputs["token_type_ids"]
            with torch.no_grad(), self._hardware.autocast():
                output = self._network.backbone(**inputs, output_hidden_states=True, output_attentions=True)
            # Up to a constant per row, which the loss takes out, the logarithm undoes the softmax.
            # A prefix adapter adds keys in front of the text's own.
            width = inputs["input_ids"].shape[1]
            scores = output.attentions[-1][..., -width:].float().clamp(min=1e-9).log().mean(1).cpu()
            for index, states, score in zip(batch, output.hidden_states[-1].cpu(), scores, strict=True):
                length = len(new[index].tokens)
                self._insides[tuple(new[index].tokens)] = states[:length].half(), score[:length, :length].half()
        return [self._insides[tuple(row.tokens)] for row in rows]

    def _run(self, rows: list[Row]) -> Floats:
        with torch.no_grad(), self._hardware.autocast():
            device = self._hardware.device
            outputs: Floats = run_by_length(lambda batch: self._network(**tensors(batch, device)), rows).numpy()
        return outputs


def open_teacher(folder: Path, loader: Loader, memory: Path) -> Teacher:
    if (folder / RUN_FILE).exists():
        return RunTeacher(folder, memory)
    if (folder / MANIFEST).exists():
        return BundleTeacher(read_bundle(folder), loader, memory)
    raise InvalidInputError(f"{folder} is no teacher; name a finished run of `esgscore train`, or a bundle")
