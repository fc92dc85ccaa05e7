"""Turns a bundle's ONNX graph into the one that serves: backbone restored, constants folded, int8."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from esgscore.errors import ModelError
from esgscore_server.bundle import GRAPH, Bundle
from esgscore_server.engine import EMBEDDINGS, graph_inputs
from esgscore_server.packing import pack
from esgscore_server.quantize import quantize
from esgscore_server.settings import Device
from esgscore_server.windows import Windower

# Model-written text of many kinds, which shows the range of a model's values.
_SAMPLE = Path(__file__).with_name("sample.txt")
# Sums of squares and of many tokens can overflow half precision.
_FULL_PRECISION = ["ReduceL2", "ReduceSum", "Range", "CumSum"]


def prepare(
    bundle: Bundle, weights: Path | None, tokenizer: Path, device: Device
) -> tuple[onnx.ModelProto, NDArray[np.generic] | None]:
    """The graph that serves, and its word embeddings. A GPU gets half precision in place of int8."""
    manifest, model = bundle.manifest, onnx.load(bundle.folder / GRAPH, load_external_data=False)
    table = lift_embeddings(model, weights, half=manifest.precision == "int8")
    if manifest.precision == "fp32" or device == "cuda":
        return optimise(model, weights, "fp32" if manifest.precision == "fp32" else "fp16"), table
    windower, lines = Windower(tokenizer), _SAMPLE.read_text(encoding="utf-8").splitlines()
    texts = zip(lines, lines[::-1], strict=True) if manifest.reads_pairs else zip(lines)
    sample = graph_inputs([windower.first_row(each, manifest.window_tokens) for each in texts], table)
    del windower  # hundreds of MB, at the peak of preparing
    return optimise(model, weights, "int8", sample), table


def _values(tensor: TensorProto, weights: Path | None) -> NDArray[np.generic]:
    """A tensor of the graph, or one that the graph holds only as a place in the backbone's safetensors file."""
    if tensor.data_location != TensorProto.EXTERNAL:
        return numpy_helper.to_array(tensor)
    if weights is None:
        raise ModelError("its graph needs a backbone that its manifest does not name")
    offset = next(int(entry.value) for entry in tensor.external_data if entry.key == "offset")
    return np.memmap(weights, helper.tensor_dtype_to_np_dtype(tensor.data_type), "r", offset, tuple(tensor.dims))


def lift_embeddings(model: onnx.ModelProto, weights: Path | None, half: bool) -> NDArray[np.generic] | None:
    """Takes the word embedding table out of the graph, which then takes looked-up rows as an input.

    The table is most of a multilingual model, and outside the graphs one copy serves every task.
    """
    graph = model.graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Gather" and node.input[0] in tensors and node.input[1] == "input_ids":
            break
    else:
        return None
    if sum(node.input[0] in other.input for other in graph.node) > 1:
        return None
    table = np.array(_values(tensors[node.input[0]], weights), np.float16 if half else np.float32)
    graph.initializer.remove(tensors[node.input[0]])
    kind = helper.np_dtype_to_tensor_dtype(table.dtype)
    graph.input.append(helper.make_tensor_value_info(EMBEDDINGS, kind, [None, None, table.shape[1]]))
    node.CopyFrom(helper.make_node("Cast", [EMBEDDINGS], node.output, to=TensorProto.FLOAT))
    return table


def optimise(
    model: onnx.ModelProto,
    weights: Path | None,
    precision: Literal["int8", "fp16", "fp32"],
    sample: Mapping[str, NDArray[np.generic]] | None = None,
) -> onnx.ModelProto:
    """Restores the backbone and folds constants, which merges LoRA into it. The result suits any processor."""
    with tempfile.TemporaryDirectory() as scratch:
        _fold(model, weights, Path(scratch, "folded.onnx"))
        folded = onnx.load(Path(scratch, "folded.onnx"))
    if precision == "int8":
        folded = (sample and pack(folded, sample)) or quantize(folded)
    elif precision == "fp16":
        from onnxruntime.transformers.float16 import convert_float_to_float16
        from onnxruntime.transformers.onnx_model import OnnxModel

        folded = convert_float_to_float16(folded, keep_io_types=True, op_block_list=_FULL_PRECISION)
        OnnxModel.graph_topological_sort(folded.graph)
    return folded


def _fold(model: onnx.ModelProto, weights: Path | None, target: Path) -> None:
    # Mapped from their file, since each copy of a backbone costs hundreds of MB.
    frozen = {
        tensor.name: onnxruntime.OrtValue.ortvalue_from_numpy(_values(tensor, weights))
        for tensor in model.graph.initializer
        if tensor.data_location == TensorProto.EXTERNAL
    }
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 3
    options.optimized_model_filepath = str(target)
    options.add_external_initializers(list(frozen), list(frozen.values()))
    options.add_session_config_entry("session.disable_prepacking", "1")
    onnxruntime.InferenceSession(
        model.SerializeToString(),
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["MatMulAddFusion"],  # it would hide products from `quantize`
    )
