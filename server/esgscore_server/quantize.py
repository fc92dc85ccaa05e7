"""Int8 matrix products whose result for one token does not depend on any other.

ONNX Runtime's dynamic quantisation takes one scale for a whole batch, so an answer would move with its
neighbours. Here each token has its own scale, or all have a fixed one; and each column of weights has its own.
"""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from esgscore_server.builder import Builder
from esgscore_server.decisions import Floats

_MIN_SIDE = 64  # smaller products, such as a head's, gain no time and lose accuracy
MIDDLE = np.uint8(128)


def int8_product(
    add: Builder, tokens: str, weight: Floats, step: float = 1.0, zero: np.uint8 = MIDDLE, bias: Floats | None = None
) -> str:
    """`tokens` are bytes that stand for `(byte - zero) * step`."""
    rest = () if bias is None else ("", bias)
    columns, steps = _rounded(weight)
    return add("MatMulIntegerToFloat", tokens, columns, step, steps, zero, *rest)


def rounding_loss(mean: Floats, weight: Floats) -> Floats:
    """What rounding the weights takes from the mean token's product. A bias can give it back."""
    columns, steps = _rounded(weight)
    loss: Floats = mean @ (weight - columns * steps)
    return loss


def _rounded(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Without VNNI, x86's fastest product adds neighbours in 16 bits. It is exact if no two weights sum past 128."""
    neighbours = np.add.reduceat(weight, np.arange(0, len(weight), 2))
    steps = np.maximum(np.abs(np.concatenate([weight, neighbours])).max(0), 1e-12) / np.float32(127)
    return np.rint(weight / steps).astype(np.int8), steps


def quantize(model: onnx.ModelProto) -> onnx.ModelProto:
    """For any graph, with a scale per token."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    add, quantized = Builder("int8"), dict[str, tuple[str, str]]()
    for node in model.graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is None or len(weight.dims) != 2 or min(weight.dims) < _MIN_SIDE:
            add.nodes.append(node)
            continue
        # Query, key and value read the same tokens, which are quantised once.
        if (source := node.input[0]) not in quantized:
            largest = add("Max", add("ReduceMax", add("Abs", source), [-1]), 1e-12)
            quantized[source] = (
                add("QuantizeLinear", add("Mul", source, add("Reciprocal", largest)), 1 / 127, MIDDLE),
                largest,
            )
        tokens, largest = quantized[source]
        add("Mul", int8_product(add, tokens, numpy_helper.to_array(weight), 1 / 127), largest, output=node.output[0])
    return add.model(model)
