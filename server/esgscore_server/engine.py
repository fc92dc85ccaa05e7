"""Runs one prepared graph on ONNX Runtime."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from esgscore_server.decisions import Floats
from esgscore_server.windows import Row, pad

EMBEDDINGS = "word_embeddings"

_PROVIDERS = ["CPUExecutionProvider"]
_WORST_PRODUCT = """
    <ir_version: 8, opset_import: ["": 18]>
    product (uint8[2, 64] a, int8[64, 16] b) => (int32[2, 16] c) { c = MatMulInteger(a, b) }
"""


def open_session(graph: Path | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # it keeps a plan for every shape, and shapes seldom repeat
    if _int8_saturates():
        # An exact kernel. It is a third slower, so only processors that need it get it.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=_PROVIDERS)


@cache
def _int8_saturates() -> bool:
    """Without VNNI, x86's fastest int8 product adds pairs in 16 bits, which can overflow."""
    graph = onnx.parser.parse_model(_WORST_PRODUCT).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    inputs = {"a": np.full((2, 64), 255, np.uint8), "b": np.full((64, 16), 127, np.int8)}
    [product] = onnxruntime.InferenceSession(graph, options, providers=_PROVIDERS).run(None, inputs)
    return bool((product != 64 * 255 * 127).any())


class Engine:
    """Thread-safe. A batch runs on the caller's thread alone: one batch per CPU beats splitting each."""

    def __init__(self, graph: Path, embeddings: NDArray[np.generic] | None) -> None:
        self._session = open_session(graph)
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._embeddings = embeddings

    def run(self, rows: Sequence[Row]) -> Floats:
        tokens = pad(rows)
        arrays: dict[str, NDArray[np.generic]] = dict(tokens)
        if self._embeddings is not None:
            arrays[EMBEDDINGS] = self._embeddings[tokens["input_ids"]]
        outputs: Floats = self._session.run(None, {name: arrays[name] for name in self._inputs})[0]
        return outputs
