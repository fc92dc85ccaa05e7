"""Turns a bundle's ONNX graph into the one that serves: backbone restored, constants folded, int8."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from esgscore.errors import ModelError
from esgscore_server.engine import EMBEDDINGS
from esgscore_server.quantize import quantize


def restore_backbone(model: onnx.ModelProto, weights: Path | None) -> None:
    """Fills in the tensors that the graph holds only as a place in the backbone's safetensors file."""
    for tensor in model.graph.initializer:
        if tensor.data_location == TensorProto.EXTERNAL:
            if weights is None:
                raise ModelError("its graph needs a backbone that its manifest does not name")
            place = {entry.key: entry.value for entry in tensor.external_data}
            with weights.open("rb") as file:
                file.seek(int(place["offset"]))
                tensor.raw_data = file.read(int(place["length"]))
            tensor.data_location = TensorProto.DEFAULT
            del tensor.external_data[:]


def lift_embeddings(model: onnx.ModelProto, half: bool) -> NDArray[np.generic] | None:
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
    table = numpy_helper.to_array(tensors[node.input[0]]).astype(np.float16 if half else np.float32)
    graph.initializer.remove(tensors[node.input[0]])
    kind = helper.np_dtype_to_tensor_dtype(table.dtype)
    graph.input.append(helper.make_tensor_value_info(EMBEDDINGS, kind, [None, None, table.shape[1]]))
    node.CopyFrom(helper.make_node("Cast", [EMBEDDINGS], node.output, to=TensorProto.FLOAT))
    return table


def optimise(model: onnx.ModelProto, int8: bool) -> onnx.ModelProto:
    """Folds constants, which merges LoRA into the backbone. The result suits any processor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 3
    with tempfile.TemporaryDirectory() as scratch:
        options.optimized_model_filepath = str(Path(scratch, "folded.onnx"))
        onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["MatMulAddFusion"],  # it would hide products from `quantize`
        )
        folded = onnx.load(options.optimized_model_filepath)
    if int8:
        quantize(folded)
    return folded
