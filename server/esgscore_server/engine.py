"""Runs one prepared graph on ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from esgscore_server.decisions import Floats
from esgscore_server.windows import Row, pad

EMBEDDINGS = "word_embeddings"


class Engine:
    """Thread-safe. A batch runs on the caller's thread alone: one batch per CPU beats splitting each."""

    def __init__(self, graph: Path, embeddings: NDArray[np.generic] | None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # it keeps a plan for every shape, and shapes seldom repeat
        # Without VNNI, x86's fastest int8 product saturates; this picks an exact one there.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._embeddings = embeddings

    def run(self, rows: Sequence[Row]) -> Floats:
        tokens = pad(rows)
        arrays: dict[str, NDArray[np.generic]] = dict(tokens)
        if self._embeddings is not None:
            arrays[EMBEDDINGS] = self._embeddings[tokens["input_ids"]]
        outputs: Floats = self._session.run(None, {name: arrays[name] for name in self._inputs})[0]
        return outputs
