"""Runs one prepared graph on ONNX Runtime."""

import ctypes
import platform
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from esgscore.errors import UnavailableError
from esgscore_server.decisions import Floats
from esgscore_server.manifest import Manifest
from esgscore_server.settings import Device
from esgscore_server.windows import Row, pad

EMBEDDINGS = "word_embeddings"
# Marks a graph that spends next to nothing on padding.
PACKED = "packed"

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# A graph of one node, as bytes because importing onnx takes as long as all the rest of a start:
# (uint8[2, 64] a, int8[64, 16] b) => (int32[2, 16] c) { c = MatMulInteger(a, b) }
_PRODUCT = bytes.fromhex(
    "08083a5e0a1a0a01610a0162120163220d4d61744d756c496e74656765723a001201705a130a0161120e0a0c080212080a0208020a0208"
    "405a130a0162120e0a0c080312080a0208400a02081062130a0163120e0a0c080612080a0208020a02081042040a001012"
)
# Tokens in a batch. On a CPU, larger ones fall out of its cache and keep other callers waiting.
_BATCH_TOKENS, _STUDENT_BATCH_TOKENS, _GPU_BATCH_TOKENS = 384, 768, 16_384
# These products are too small to keep more busy.
_MOST_THREADS = 4
_INLINE_TOKENS = 128
# A second session is a second copy of the weights, which is too dear for a larger graph.
_WIDE_BYTES = 50e6


def choose_device(wanted: Device) -> Device:
    """ONNX Runtime falls back to the CPU with only a log line, so a session has to show that it got the GPU."""
    if wanted == "cpu":
        return wanted
    cause = "this ONNX Runtime has no CUDA; docs/serving.md says how to install one that has"
    if _CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
        try:
            open_session(_PRODUCT, "cuda")
            return "cuda"
        except UnavailableError as error:
            cause = str(error)
    if wanted == "cuda":
        raise UnavailableError(f"--device cuda cannot be had: {cause}")
    return "cpu"


def open_session(graph: Path | bytes, device: Device = "cpu", threads: int = 1, any_int8: bool = False) -> Any:
    """`any_int8`: the weights may lie outside the bounds that `quantize.py` keeps."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle threads would burn a core
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # it keeps a plan for every shape, and shapes seldom repeat
    if any_int8 and _int8_saturates():
        # An exact kernel. It is a fifth slower, so only what needs it gets it.
        options.add_session_config_entry("session.x64quantprecision", "1")
    if device == "cpu":
        return onnxruntime.InferenceSession(graph, options, providers=[_CPU])
    session = onnxruntime.InferenceSession(graph, options, providers=[_CUDA, _CPU])
    if _CUDA not in session.get_providers():
        raise UnavailableError("ONNX Runtime found no GPU, or not the CUDA and cuDNN libraries that it needs")
    session.disable_fallback()
    return session


@cache
def _int8_saturates() -> bool:
    """Without VNNI, x86's fastest int8 product adds pairs in 16 bits, which can overflow."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    inputs = {"a": np.full((2, 64), 255, np.uint8), "b": np.full((64, 16), 127, np.int8)}
    [product] = onnxruntime.InferenceSession(_PRODUCT, options, providers=[_CPU]).run(None, inputs)
    return bool((product != 64 * 255 * 127).any())


def return_freed_memory() -> None:
    """Or the server would keep hundreds of MB that preparing and loading have freed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def graph_inputs(rows: Sequence[Row], embeddings: NDArray[np.generic] | None) -> dict[str, NDArray[np.generic]]:
    tokens = pad(rows)
    return {**tokens, **({} if embeddings is None else {EMBEDDINGS: embeddings[tokens["input_ids"]]})}


class Engine:
    """Thread-safe. A batch runs on the caller's thread alone: one batch per CPU beats splitting each.

    Only a batch that has the machine to itself is split, by a second session that is made when first wanted.
    """

    def __init__(self, graph: Path, embeddings: NDArray[np.generic] | None, manifest: Manifest, device: Device) -> None:
        self.name = "student" if manifest.student else manifest.id
        on_cpu = _STUDENT_BATCH_TOKENS if manifest.student else _BATCH_TOKENS
        self.batch_tokens = on_cpu if device == "cpu" else _GPU_BATCH_TOKENS
        # A student is done with so few tokens sooner than they are handed to a thread and back.
        self.inline_tokens = _INLINE_TOKENS if manifest.student else 0
        # A student comes quantised, by whatever wrote its bundle.
        self._session = self._wide_session = open_session(graph, device, any_int8=bool(manifest.student))
        self._to_widen = (
            [graph] if device == "cpu" and not manifest.student and graph.stat().st_size < _WIDE_BYTES else []
        )
        # A batch's shortest row is at least this share of its longest.
        cheap_padding = manifest.student or PACKED in self._session.get_modelmeta().custom_metadata_map
        self.like_length = 0.3 if cheap_padding else 0.8
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self.embeddings = embeddings

    def run(self, rows: Sequence[Row], threads: int = 1) -> Floats:
        if threads > 1 and self._to_widen:
            # No daemon: a process that exits while a thread is inside ONNX Runtime aborts.
            threading.Thread(target=self._widen, args=(self._to_widen.pop(), threads), daemon=False).start()
        arrays, session = graph_inputs(rows, self.embeddings), self._wide_session if threads > 1 else self._session
        outputs: Floats = session.run(None, {name: arrays[name] for name in self._inputs})[0]
        return outputs

    def _widen(self, graph: Path, threads: int) -> None:
        self._wide_session = open_session(graph, threads=min(threads, _MOST_THREADS))
        return_freed_memory()
