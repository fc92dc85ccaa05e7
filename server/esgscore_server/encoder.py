"""Finds the layers of a plain BERT encoder in a graph. What it finds is checked by running it."""

from collections.abc import Callable
from typing import NamedTuple

import onnx
from onnx import numpy_helper

from esgscore_server.decisions import Floats


class Linear(NamedTuple):
    weight: Floats
    bias: Floats


class Norm(NamedTuple):
    scale: Floats
    bias: Floats
    epsilon: float


class Layer(NamedTuple):
    query: Linear
    key: Linear
    value: Linear
    mix: Linear
    middle_norm: Norm
    widen: Linear
    narrow: Linear
    last_norm: Norm


class Encoder(NamedTuple):
    # The tensors before the first layer and after the last.
    source: str
    target: str
    head_width: int
    layers: list[Layer]


def find_encoder(model: onnx.ModelProto) -> Encoder | None:
    graph = _Graph(model.graph)
    norms = [node for node in model.graph.node if node.op_type == "LayerNormalization"]
    if len(norms) < 3 or len(norms) % 2 == 0:
        return None
    try:
        found = [graph.layer(middle, last) for middle, last in zip(norms[1::2], norms[2::2], strict=True)]
    except (KeyError, IndexError, StopIteration, TypeError):  # another kind of model
        return None
    return Encoder(norms[0].output[0], norms[-1].output[0], found[0][1], [layer for layer, _ in found])


class _Graph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._maker = {name: node for node in graph.node for name in node.output}
        self._adder = {name: node for node in graph.node if node.op_type == "Add" for name in node.input}

    def layer(self, middle: onnx.NodeProto, last: onnx.NodeProto) -> tuple[Layer, int]:
        """With the width of a head. It is read backwards from its two norms."""
        narrow = self._above(last.input[0], "MatMul")
        widen, mix = self._above(narrow.input[0], "MatMul"), self._above(middle.input[0], "MatMul")
        weighted = self._above(mix.input[0], "MatMul")
        divided = self._above(weighted.input[0], "Div")
        scores = self._above(divided.input[0], "MatMul")
        query, key, value = (self._above(name, "MatMul") for name in (*scores.input, weighted.input[1]))
        linear: Callable[[onnx.NodeProto], Linear] = self._linear
        attention, feed = map(linear, (query, key, value, mix)), map(linear, (widen, narrow))
        layer = Layer._make([*attention, self._norm(middle), *feed, self._norm(last)])
        return layer, round(float(self._values(divided.input[1]).item()) ** 2)

    def _above(self, name: str, kind: str) -> onnx.NodeProto:
        """The nearest node of a kind, along each node's first input that is no constant."""
        while (node := self._maker[name]).op_type != kind:
            name = next(each for each in node.input if each not in self._constants)
        return node

    def _linear(self, product: onnx.NodeProto) -> Linear:
        bias = next(name for name in self._adder[product.output[0]].input if name in self._constants)
        return Linear(self._values(product.input[1]), self._values(bias))

    def _norm(self, node: onnx.NodeProto) -> Norm:
        epsilon = next((attribute.f for attribute in node.attribute if attribute.name == "epsilon"), 1e-5)
        return Norm(self._values(node.input[1]), self._values(node.input[2]), epsilon)

    def _values(self, name: str) -> Floats:
        return numpy_helper.to_array(self._constants[name])
