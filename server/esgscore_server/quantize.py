"""Int8 matrix products whose result for one token does not depend on any other.

ONNX Runtime's dynamic quantisation takes one scale for a whole batch, so an answer would move with its
neighbours. Here each token has its own scale, and each column of weights too.
"""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

_MICROSOFT = "com.microsoft"
_MIN_SIDE = 64  # smaller products, such as a head's, gain no time and lose accuracy


def quantize(model: onnx.ModelProto) -> None:
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    builder = _Builder()
    for node in graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is not None and len(weight.dims) == 2 and min(weight.dims) >= _MIN_SIDE:
            builder.add_product(node.input[0], numpy_helper.to_array(weight), node.output[0])
        else:
            builder.nodes.append(node)
    used = {name for node in builder.nodes for name in node.input}
    tensors = [tensor for tensor in (*graph.initializer, *builder.tensors) if tensor.name in used]
    graph.CopyFrom(helper.make_graph(builder.nodes, graph.name, graph.input, graph.output, tensors))
    if all(opset.domain != _MICROSOFT for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(_MICROSOFT, 1))


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[onnx.TensorProto] = []
        self._quantized: dict[str, tuple[str, str]] = {}
        self._last_axis = self._constant(np.array([-1]))
        self._tiny = self._constant(np.array(1e-12, np.float32))
        self._step = self._constant(np.array(1 / 127, np.float32))
        self._zero = self._constant(np.array(128, np.uint8))

    def add_product(self, source: str, weight: NDArray[np.float32], target: str) -> None:
        # Query, key and value read the same tokens, which are quantised once.
        if source not in self._quantized:
            largest = self._node("ReduceMax", self._node("Abs", source), self._last_axis)
            largest = self._node("Max", largest, self._tiny)
            tokens = self._node("QuantizeLinear", self._node("Div", source, largest), self._step, self._zero)
            self._quantized[source] = tokens, largest
        tokens, largest = self._quantized[source]
        steps = np.maximum(np.abs(weight).max(0), 1e-12) / np.float32(127)
        columns = self._constant(np.rint(weight / steps).astype(np.int8))
        inputs = tokens, columns, self._step, self._constant(steps), self._zero
        product = self._node("MatMulIntegerToFloat", *inputs, domain=_MICROSOFT)
        self.nodes.append(helper.make_node("Mul", [product, largest], [target]))

    def _node(self, kind: str, *inputs: str, domain: str = "") -> str:
        name = f"int8/node{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], domain=domain))
        return name

    def _constant(self, value: NDArray[np.generic]) -> str:
        name = f"int8/constant{len(self.tensors)}"
        self.tensors.append(numpy_helper.from_array(value, name))
        return name
