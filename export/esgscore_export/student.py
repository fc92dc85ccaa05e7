"""The small torch model that distillation fits: one encoder, and a head for each teacher."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from esgscore_server.manifest import Description, Record

# Universal Dependencies' parts of speech.
TAGS = (
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM",
    "VERB", "X",
)  # fmt: skip
TAGGER_WIDTH = 48

_TAG_WIDTH, _POOLS = 24, 2
_HIDDEN = -1e4


class Shape(Record):
    # "convolution": each token sees its neighbours. "bilstm": DARE's BiLSTM with self-attention.
    encoder: Literal["convolution", "bilstm"] = "convolution"
    # Of a word's vector.
    width: PositiveInt = 256
    layers: PositiveInt = 2
    # Of a convolution's input, or of each direction of the LSTM.
    inner: PositiveInt = 128
    # Of each head's hidden layer.
    hidden: PositiveInt = 512
    # Whether the BiLSTM also reads parts of speech, from a tagger inside the graph.
    tags: bool = False


class Signals(NamedTuple):
    """Per row and token, what a student may copy from its teacher."""

    embeddings: Tensor
    states: Tensor
    # Scores before the softmax.
    attention: Tensor | None


def _with_neighbours(values: Tensor, mask: Tensor, distance: int) -> Tensor:
    """A convolution as one product, which quantises like any other."""
    values = values * mask
    padded = functional.pad(values, (0, 0, distance, distance))
    return torch.cat([padded[:, : -2 * distance], values, padded[:, 2 * distance :]], -1)


class Tagger(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, TAGGER_WIDTH)
        self.near, self.far = nn.Linear(3 * TAGGER_WIDTH, TAGGER_WIDTH), nn.Linear(3 * TAGGER_WIDTH, TAGGER_WIDTH)
        self.tags = nn.Linear(TAGGER_WIDTH, len(TAGS))

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        states = self.words(input_ids)
        for layer in (self.near, self.far):
            states = states + layer(_with_neighbours(functional.dropout(states, 0.1, self.training), mask, 1)).relu()
        logits: Tensor = self.tags(states)
        return logits


class _Convolutions(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.width = shape.width
        self.narrow = nn.ModuleList(nn.Linear(shape.width, shape.inner, bias=False) for _ in range(shape.layers))
        self.mix = nn.ModuleList(nn.Linear(3 * shape.inner, shape.width) for _ in range(shape.layers))

    def forward(self, words: Tensor, input_ids: Tensor, mask: Tensor) -> Signals:
        states = words
        for depth, (narrow, mix) in enumerate(zip(self.narrow, self.mix, strict=True)):
            states = states + mix(_with_neighbours(narrow(states), mask, 2**depth)).relu()
        return Signals(words, states, None)


class _BiLstm(nn.Module):
    def __init__(self, shape: Shape, vocabulary: int) -> None:
        super().__init__()
        self.width = 2 * shape.inner
        self.tagger = Tagger(vocabulary).requires_grad_(False) if shape.tags else None
        self.tag_vectors = nn.Linear(len(TAGS), _TAG_WIDTH, bias=False)
        self.position = nn.Linear(2 * (half := shape.width // 2), shape.width, bias=False)
        self.rates: Tensor
        self.register_buffer("rates", 1000 ** (-torch.arange(half) / half))
        inputs = shape.width + _TAG_WIDTH * shape.tags
        self.ahead, self.back = (nn.LSTM(inputs, shape.inner, shape.layers, batch_first=True) for _ in range(2))
        self.query, self.key, self.value = (nn.Linear(self.width, self.width) for _ in range(3))

    def forward(self, words: Tensor, input_ids: Tensor, mask: Tensor) -> Signals:
        places = mask.float().cumsum(1) - 1
        angles = places * self.rates
        inputs = words + self.position(torch.cat([angles.sin(), angles.cos()], -1))
        if self.tagger:
            inputs = torch.cat([inputs, self.tag_vectors(self.tagger.eval()(input_ids, mask).softmax(-1))], -1)
        # Each row is turned around within its own length, so that padding never comes first.
        turned = (places[:, -1:] - places).long()

        def turn(values: Tensor) -> Tensor:
            return values.gather(1, turned.expand_as(values))

        states = torch.cat([self.ahead(inputs)[0], turn(self.back(turn(inputs))[0])], -1)
        scores = self.query(states) @ self.key(states).transpose(1, 2) / self.width**0.5
        weights = (scores + (1 - mask.transpose(1, 2)) * _HIDDEN).softmax(-1)
        return Signals(words, states + weights @ self.value(states), scores)


class _Head(nn.Module):
    def __init__(self, width: int, hidden: int, size: int, unit_length: bool) -> None:
        super().__init__()
        self.norm, self.unit_length = nn.LayerNorm(width), unit_length
        self.hidden, self.out = nn.Linear(width, hidden), nn.Linear(width + hidden, size)

    def forward(self, pooled: Tensor) -> Tensor:
        pooled = self.norm(pooled)
        hidden = functional.dropout(functional.gelu(self.hidden(pooled)), 0.1, self.training)
        outputs: Tensor = self.out(torch.cat([pooled, hidden], -1)).float()
        return functional.normalize(outputs, dim=-1) if self.unit_length else outputs


class Student(nn.Module):
    """Most of its weights act once per text, not once per token, which is why it is quick."""

    def __init__(self, shape: Shape, vocabulary: int, heads: Sequence[Description], sizes: Sequence[int]) -> None:
        """`sizes` has each head's number of outputs."""
        super().__init__()
        self.shape = shape
        self.words: nn.Module = nn.Embedding(vocabulary, shape.width, sparse=True)
        self.sides = nn.Embedding(2, shape.width) if heads[0].reads_pairs else None
        self.encoder = _BiLstm(shape, vocabulary) if shape.encoder == "bilstm" else _Convolutions(shape)
        self.pooling = nn.Linear(self.encoder.width, _POOLS * len(heads), bias=False)
        nn.init.normal_(self.pooling.weight, std=0.01)
        self.heads = nn.ModuleList(
            _Head(_POOLS * self.encoder.width, shape.hidden, size, head.reads == "towers")
            for head, size in zip(heads, sizes, strict=True)
        )

    def read(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor, word_dropout: float = 0
    ) -> tuple[list[Tensor], Signals]:
        words, mask = self.words(input_ids), attention_mask.unsqueeze(-1).float()
        if word_dropout:
            words = words * (torch.rand_like(mask) >= word_dropout)
        if self.sides:
            words = words + self.sides(token_type_ids)
        signals: Signals = self.encoder(words, input_ids, mask)
        weights = (self.pooling(signals.states) + (1 - mask) * _HIDDEN).transpose(1, 2).softmax(-1)
        pooled = (weights @ signals.states).reshape(-1, len(self.heads), _POOLS * self.encoder.width)
        # Heads get three axes, since only such products are quantised.
        return [head(pooled[:, index : index + 1])[:, 0] for index, head in enumerate(self.heads)], signals

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        return torch.cat(self.read(input_ids, attention_mask, token_type_ids)[0], -1)
