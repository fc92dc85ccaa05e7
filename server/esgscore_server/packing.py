"""Rebuilds a BERT or DeBERTa encoder for speed: no padding outside attention, few nodes, and int8 products.

ONNX Runtime's own fused attention and layer norm are slower on a CPU than these plain nodes.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from esgscore_server.builder import Builder
from esgscore_server.decisions import Floats
from esgscore_server.encoder import Encoder, Layer, Linear, Norm, find_encoder
from esgscore_server.engine import PACKED, open_session
from esgscore_server.quantize import MIDDLE, int8_product, rounding_loss

# How far a channel's range is evened out, at the cost of its weights' range; and room beyond what was seen.
_SMOOTHING, _HEADROOM = 0.75, 1.4
# GELU never goes below -0.17, so most bytes can stand for positive values.
_GELU_ZERO, _GELU_LEAST = np.uint8(24), 0.17
_WORTH_DAMPING = 3


def pack(model: onnx.ModelProto, sample: Mapping[str, NDArray[np.generic]]) -> onnx.ModelProto | None:
    """None for another kind of model. The scales are fixed on what `sample`, a batch of inputs, gives."""

    def run(graph: bytes) -> list[Floats]:
        session = open_session(graph)
        outputs: list[Floats] = session.run(None, {entry.name: sample[entry.name] for entry in session.get_inputs()})
        return outputs

    if (encoder := find_encoder(model)) is None:
        return None
    try:
        outputs, *seen = run(_exact(model, encoder))
    except Exception:  # layers of another kind need not even fit together
        return None
    if not np.allclose(outputs, run(model.SerializeToString())[0], rtol=1e-3, atol=1e-3):
        return None
    packed = _Packed(model, encoder, seen).add.model(model)
    onnx.helper.set_model_props(packed, {PACKED: "yes"})
    return packed


def _exact(model: onnx.ModelProto, encoder: Encoder) -> bytes:
    """As bytes, so that its other copies of the weights are freed before it runs."""
    exact = _Packed(model, encoder)
    return bytes(exact.add.model(model, [model.graph.output[0].name, *exact.watched]).SerializeToString())


class _Scaling(NamedTuple):
    """Values are quantised as `(value - centre) / steps`, with one step per channel."""

    centre: Floats
    steps: Floats

    @classmethod
    def fitted(cls, seen: Floats, weight: Floats) -> "_Scaling":
        centre, reach = (seen.max(0) + seen.min(0)) / 2, np.ptp(seen, axis=0) / 2 + 1e-6
        spread = reach**_SMOOTHING / (np.abs(weight).max(1) + 1e-6) ** (1 - _SMOOTHING)
        return cls(centre, (spread * (reach / spread).max() * _HEADROOM / 127).astype(np.float32))


class _Packed:
    """With `seen`, it is int8 with fixed scales. Without, it is exact, and `watched` names what is to be seen."""

    def __init__(self, model: onnx.ModelProto, encoder: Encoder, seen: Sequence[Floats] | None = None) -> None:
        self.add = add = Builder("packed")
        self.watched: list[str] = []
        self._seen, self._encoder = seen, encoder
        self._width = len(encoder.layers[0].mix.bias)
        self._heads = self._width // encoder.layers[0].head_width
        for node in model.graph.node:
            if encoder.target in node.output:
                self._encode()
            else:
                add.nodes.append(node)

    def _encode(self) -> None:
        add, heads = self.add, np.arange(self._heads)
        flat = add("Reshape", "attention_mask", [-1])
        length = add("Shape", "attention_mask", start=1)
        real = add("Reshape", add("NonZero", flat), [-1])
        # Per place in the padded batch, its token among the real ones. Padding repeats one, and is masked.
        spread = add("Reshape", add("Sub", add("CumSum", flat, 0), 1), add("Shape", "attention_mask"))
        # Gathering by these indices pads and splits into heads in one step, and the last undoes both.
        firsts = add("Mul", add("Unsqueeze", spread, [1]), 3 * len(heads))
        self._split = [add("Add", firsts, (heads + part * len(heads))[:, None]) for part in range(3)]
        column = add("Unsqueeze", real, [1])
        row_heads = add("Add", add("Mul", add("Div", column, length), len(heads)), heads)
        self._join = add("Add", add("Mul", row_heads, length), add("Mod", column, length))
        hidden = add("Sub", add("Cast", "attention_mask", to=onnx.TensorProto.FLOAT), 1.0)
        self._mask = add("Unsqueeze", add("Mul", hidden, 1e4), [1, 2])
        self._zeros = add("Expand", _GELU_ZERO, add("Shape", real))
        if positions := self._encoder.layers[0].positions:
            self._prepare_distances(positions.buckets, length)

        states = add("Gather", add("Reshape", self._encoder.source, [-1, self._width]), real)
        for layer in self._encoder.layers:
            states = self._norm(states, self._attend(states, layer), layer.middle_norm)
            states = self._norm(states, self._feed(states, layer), layer.last_norm)
        add("Gather", states, spread, output=self._encoder.target)

    def _attend(self, states: str, layer: Layer) -> str:
        add, head_width = self.add, layer.head_width
        damping = np.float32(head_width * (3 if layer.positions else 1)) ** 0.5
        query = Linear(*(part / damping for part in layer.query))
        joint = Linear(*(np.concatenate(parts, -1) for parts in zip(query, layer.key, layer.value, strict=True)))
        by_head = add("Reshape", self._product(states, joint), [-1, head_width])
        queries, keys, values = (add("Gather", by_head, indices) for indices in self._split)
        scores = add("Add", add("FusedMatMul", queries, keys, transB=1), self._mask)
        if layer.positions:
            ahead = self._by_distance(queries, layer.positions.keys, self._distances[0])
            back = self._by_distance(keys, layer.positions.queries / damping, self._distances[1])
            scores = add("Add", add("Add", scores, ahead), add("Transpose", back, perm=[0, 1, 3, 2]))
        weights = add("Softmax", scores)
        mixed = add("Gather", add("Reshape", add("MatMul", weights, values), [-1, head_width]), self._join)
        return self._product(add("Reshape", mixed, [-1, self._width]), layer.mix)

    def _prepare_distances(self, buckets: str, length: str) -> None:
        """A row of n tokens has 2n - 1 distances, far fewer than the 512 that the original graph scores."""
        add = self.add
        square = add("Reshape", buckets, add("Concat", length, length, axis=0))
        down, across = (add("Gather", square, 0, axis=axis) for axis in (1, 0))
        self._distances = [
            add("Concat", add("Slice", first, [-1], [0], [0], [-1]), second, [0], axis=0)
            for first, second in ((down, across), (across, down))
        ]
        self._length, narrower = length, add("Sub", add("Mul", length, 2), 1)
        self._skew = add("Sub", length, 1), add("Add", add("Sub", length, 1), add("Mul", length, narrower))
        self._skewed_shape = add("Concat", [0, 0], length, narrower, axis=0)

    def _by_distance(self, tokens: str, table: Floats, distances: str) -> str:
        """Scores by token and distance become scores by token and place when read in rows that are one shorter."""
        add = self.add
        flat = add("Reshape", add("FusedMatMul", tokens, add("Gather", table, distances, axis=1), transB=1), [0, 0, -1])
        return add(
            "Slice", add("Reshape", add("Slice", flat, *self._skew, [2]), self._skewed_shape), [0], self._length, [3]
        )

    def _feed(self, states: str, layer: Layer) -> str:
        add = self.add
        wide = add("Gelu", self._product(states, layer.widen))
        self.watched.append(wide)
        if self._seen is None:
            return add("Add", add("MatMul", wide, layer.narrow.weight), layer.narrow.bias)
        # A few channels and tokens are a hundred times as large as the rest here. The channels are damped,
        # and each token has its own scale.
        seen = self._seen[len(self.watched) - 1]
        damping = np.maximum(1, seen.max(0) / max(1, np.quantile(seen.max(0), 0.9))) ** 0.7
        if damping.max() > _WORTH_DAMPING:
            wide = add("Mul", wide, 1 / damping)
        else:
            damping = np.ones_like(damping)
        weight = layer.narrow.weight * damping[:, None]
        bias = layer.narrow.bias + rounding_loss(seen.mean(0) / damping, weight)
        largest = add("Mul", add("ReduceMax", wide, [1], keepdims=0), 1 / (255 - int(_GELU_ZERO)))
        steps = add("Max", largest, _GELU_LEAST / int(_GELU_ZERO))
        tokens = add("QuantizeLinear", wide, steps, self._zeros, axis=0)
        product = int8_product(add, tokens, weight, zero=_GELU_ZERO)
        return add("Add", add("Mul", product, add("Unsqueeze", steps, [1])), bias)

    def _product(self, source: str, linear: Linear) -> str:
        add = self.add
        self.watched.append(source)
        if self._seen is None:
            return add("Add", add("MatMul", source, linear.weight), linear.bias)
        centre, steps = _Scaling.fitted(seen := self._seen[len(self.watched) - 1], linear.weight)
        tokens = add("QuantizeLinear", add("Mul", add("Sub", source, centre), 1 / steps), 1.0, MIDDLE)
        weight = linear.weight * steps[:, None]
        bias = linear.bias + centre @ linear.weight + rounding_loss((seen.mean(0) - centre) / steps, weight)
        return int8_product(add, tokens, weight, bias=bias)

    def _norm(self, states: str, change: str, norm: Norm) -> str:
        return self.add(
            "LayerNormalization", self.add("Add", change, states), norm.scale, norm.bias, epsilon=norm.epsilon
        )
