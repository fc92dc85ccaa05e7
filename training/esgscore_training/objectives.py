"""How a network reads examples, and the loss that it learns from."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from esgscore_export.network import Network
from esgscore_server.manifest import Description
from esgscore_server.windows import Row, Window, Windower
from esgscore_training.batches import run_by_length
from esgscore_training.examples import Example, label_matrix
from esgscore_training.frozen_layers import FrozenLayers

# Rows run in groups of like length and about this many tokens, which wastes little on padding.
_GROUP_TOKENS = {"cpu": 768, "cuda": 16_384}
# Cosines become logits as `(cosine - _COSINE_CENTRE) * _COSINE_SCALE` while training.
_COSINE_SCALE, _COSINE_CENTRE = 20.0, 0.5
_JUDGED_SCALE = 10.0
_REMEMBERED = {"themes": 128, "passages": 2048}


class Classification:
    """Labels for a text, or for a pair read as one sequence."""

    def __init__(self, network: Network, description: Description) -> None:
        self._network, self._description = network, description
        with tempfile.TemporaryDirectory() as scratch:
            self._windower = Windower(network.tokenizer_file(Path(scratch)))
        self._window = cache(self._first_window)
        self.frozen_layers = FrozenLayers(network)
        # What the loss keeps from earlier batches.
        self.memory: dict[str, Tensor] = {}

    def outputs(self, examples: Sequence[Example]) -> Tensor:
        """Before calibration: one row per example, one column per label."""
        return self._forward(self._rows(examples), self._network)

    def vectors(self, examples: Sequence[Example]) -> Tensor:
        """At unit length, and close for examples that the network takes to be alike."""
        return functional.normalize(self._forward(self._rows(examples), self._network.mean_token))

    def loss(self, examples: Sequence[Example]) -> Tensor:
        logits = self.outputs(examples)
        truth, judged = map(torch.from_numpy, label_matrix(examples, self._description.labels))
        # Even with many labels, ranking them against each other learns faster than yes or no alone.
        loss = _ranking_loss(logits.masked_fill(~judged, -1e4), truth)
        if self._description.multi_label:
            each = functional.binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")
            loss = loss + (each * judged).sum(1).mean()
        return loss

    def _first_window(self, text: str) -> Window:
        return self._windower.windows(text, self._description.window_tokens)[0]

    def _rows(self, examples: Sequence[Example]) -> list[Row]:
        reads = self._description.reads
        if reads == "texts":
            return [self._windower.row(self._window(e.text)) for e in examples]
        return [self._windower.pair(self._window(e.query), self._window(e.text), reads) for e in examples]

    def _forward(self, rows: list[Row], read: Callable[..., Tensor]) -> Tensor:
        """The result is small, so it and the loss stay on the CPU wherever the network runs."""
        tokens = _GROUP_TOKENS[self._network.backbone.device.type]
        return run_by_length(partial(self.frozen_layers.run, read), rows, tokens)


class JudgedTowers(Classification):
    """Themes and passages embedded apart, learning from the pairs that were judged and no others."""

    def outputs(self, examples: Sequence[Example]) -> Tensor:
        themes, passages = self._sides(examples)
        return (themes * passages).sum(1, keepdim=True)

    def vectors(self, examples: Sequence[Example]) -> Tensor:
        return functional.normalize(torch.cat(self._sides(examples), 1))

    def loss(self, examples: Sequence[Example]) -> Tensor:
        cosines, truth = self.outputs(examples)[:, 0], torch.tensor([float(len(e.labels)) for e in examples])
        # Calibration places the boundary afterwards. A fixed one would spend the few labels on shifting all cosines.
        logits = (cosines - cosines.mean()) * _JUDGED_SCALE + truth.mean().logit(eps=0.01)
        return functional.binary_cross_entropy_with_logits(logits, truth)

    def _sides(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        vectors = self._embed(text for example in examples for text in (example.query, example.text))
        return torch.stack([vectors[e.query] for e in examples]), torch.stack([vectors[e.text] for e in examples])

    def _embed(self, texts: Iterable[str]) -> dict[str, Tensor]:
        distinct = list(dict.fromkeys(texts))
        vectors = self._forward([self._windower.row(self._window(text)) for text in distinct], self._network)
        return dict(zip(distinct, vectors, strict=True))


class TwoTowers(JudgedTowers):
    """For data that lists links: in a batch, every pair not known to be relevant is a negative."""

    def __init__(self, network: Network, description: Description, known: Sequence[Example]) -> None:
        super().__init__(network, description)
        self._relevant = {(example.query, example.text) for example in known if example.labels}
        self._far_themes = {example.query for example in known if example.far_off}
        self._far_passages = {passage for theme, passage in self._relevant if theme in self._far_themes}

    def loss(self, examples: Sequence[Example]) -> Tensor:
        themes = self._embed(example.query for example in examples)
        passages = self._embed(example.text for example in examples)
        truth = torch.tensor([[(theme, passage) in self._relevant for passage in passages] for theme in themes])
        with torch.autocast("cpu", enabled=False):
            cosines = torch.stack(list(themes.values())) @ torch.stack(list(passages.values())).T
        logits = (cosines - _COSINE_CENTRE) * _COSINE_SCALE
        # Ranking orders the matches; the yes-or-no term lets one threshold serve every theme.
        each = functional.binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")
        ranking = (_ranking_loss(logits, truth) + _ranking_loss(logits.T, truth.T)) / 2
        return ranking + each.sum(0).mean() / 4 + self._false_match_loss(themes, passages) / len(passages)

    def _false_match_loss(self, themes: dict[str, Tensor], passages: dict[str, Tensor]) -> Tensor:
        """A batch holds dozens of passages and a plan thousands, so far-off themes also meet earlier batches."""
        fresh = {
            "themes": [vector for theme, vector in themes.items() if theme in self._far_themes],
            "passages": [vector for passage, vector in passages.items() if passage not in self._far_passages],
        }
        loss = torch.zeros(())
        for side, other in (("themes", "passages"), ("passages", "themes")):
            if fresh[side]:
                vectors = torch.stack(fresh[side])
                if other in self.memory:
                    with torch.autocast("cpu", enabled=False):
                        logits = (vectors @ self.memory[other].T - _COSINE_CENTRE) * _COSINE_SCALE
                    loss = loss + functional.softplus(logits.logsumexp(1)).sum()
                earlier = [self.memory[side]] if side in self.memory else []
                self.memory[side] = torch.cat([vectors.detach(), *earlier])[: _REMEMBERED[side]]
        return loss


def _ranking_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy against the true columns, shared equally. A row with none costs nothing."""
    return functional.cross_entropy(logits, truth / truth.sum(1, keepdim=True).clamp(min=1))
