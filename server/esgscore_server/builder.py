"""Adds nodes to an ONNX graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_MICROSOFT = "com.microsoft"
_CONTRIBUTED = {"MatMulIntegerToFloat", "FusedMatMul", "Gelu"}


class Builder:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self._tensors: list[onnx.TensorProto] = []

    def __call__(self, kind: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """A node's output. An input is the name of one, or a constant: floats are float32."""
        output = output or f"{self._prefix}/{len(self.nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        domain = _MICROSOFT if kind in _CONTRIBUTED else ""
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def model(self, original: onnx.ModelProto, outputs: Sequence[str] = ()) -> onnx.ModelProto:
        """The original with these nodes for its own, and without whatever its outputs, or these, do not need."""
        graph = original.graph
        described = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        needed, nodes = {output.name for output in described or graph.output}, []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                nodes.append(node)
                needed.update(_read_by(node))
        tensors = [tensor for tensor in (*graph.initializer, *self._tensors) if tensor.name in needed]
        built = helper.make_graph(nodes[::-1], graph.name, graph.input, described or graph.output, tensors)
        opsets = [opset for opset in original.opset_import if opset.domain != _MICROSOFT]
        opsets.append(helper.make_opsetid(_MICROSOFT, 1))
        return helper.make_model(built, ir_version=original.ir_version, opset_imports=opsets)

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"{self._prefix}/constant{len(self._tensors)}"
        self._tensors.append(numpy_helper.from_array(array.astype(np.float32) if array.dtype == float else array, name))
        return name


def _read_by(node: onnx.NodeProto) -> list[str]:
    """A branch's graph reads tensors that its node does not list."""
    inner = [name for attribute in node.attribute for each in attribute.g.node for name in _read_by(each)]
    return [*node.input, *inner]
