"""Finds the layers of a plain BERT or DeBERTa encoder in a graph. What it finds is checked by running it."""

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
    head_width: int
    positions: "Positions | None"


class Positions(NamedTuple):
    """DeBERTa also scores each token against the distance to the other."""

    # By head, then by bucket of distance.
    keys: Floats
    queries: Floats
    # The tensor that has each pair of places' bucket.
    buckets: str


class Encoder(NamedTuple):
    # The tensors before the first layer and after the last.
    source: str
    target: str
    layers: list[Layer]


def find_encoder(model: onnx.ModelProto) -> Encoder | None:
    graph = _Graph(model.graph)
    norms = [node for node in model.graph.node if node.op_type == "LayerNormalization"]
    if len(norms) < 3 or len(norms) % 2 == 0:
        return None
    try:
        found = [graph.layer(middle, last) for middle, last in zip(norms[1::2], norms[2::2], strict=True)]
    except (KeyError, IndexError, StopIteration, TypeError, ValueError):  # another kind of model
        return None
    return Encoder(norms[0].output[0], norms[-1].output[0], found)


class _Graph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._maker = {name: node for node in graph.node for name in node.output}
        self._adder = {name: node for node in graph.node if node.op_type == "Add" for name in node.input}

    def layer(self, middle: onnx.NodeProto, last: onnx.NodeProto) -> Layer:
        """It is read backwards from its two norms."""
        narrow = self._above(last.input[0], "MatMul")
        widen, mix = self._above(narrow.input[0], "MatMul"), self._above(middle.input[0], "MatMul")
        weighted = self._above(mix.input[0], "MatMul")
        masked = self._maker[self._above(weighted.input[0], "Softmax").input[0]]
        if masked.op_type == "Where":
            scores, relative = (self._maker[name] for name in self._above(masked.input[1], "Add").input)
            positions = self._positions(self._above(relative.input[-1], "Add"))
            head_width = positions.keys.shape[-1]
        else:
            divided = self._above(masked.input[0], "Div")
            scores, positions = self._above(divided.input[0], "MatMul"), None
            head_width = round(self._values(divided.input[1]).item() ** 2)
        products = *(self._above(name, "MatMul") for name in (*scores.input, weighted.input[1])), mix
        attention, feed = map(self._linear, products), map(self._linear, (widen, narrow))
        return Layer._make([*attention, self._norm(middle), *feed, self._norm(last), head_width, positions])

    def _positions(self, both: onnx.NodeProto) -> Positions:
        picks = [self._above(name, "GatherElements") for name in both.input]
        keys, queries = (self._above(self._above(pick.input[0], "MatMul").input[1], "Tile").input[0] for pick in picks)
        return Positions(self._values(keys), self._values(queries), self._above(picks[0].input[1], "Clip").output[0])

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
