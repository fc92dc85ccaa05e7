"""A model's answers for a list of texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from esgscore.jobs import Tier
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server import decisions
from esgscore_server.decisions import Bools, Floats
from esgscore_server.manifest import Description
from esgscore_server.model import Model
from esgscore_server.work import Work

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Scores:
    """Arrays are indexed by text, then by label."""

    # The one that was asked first.
    model: Model
    probabilities: Floats
    selected: Bools
    spans: NDArray[np.int64]
    # Per text, its language if the model was not trained for it, else "".
    unsupported: list[str]
    # Per text, the model that answered.
    answered_by: list[Model]

    def column(self, label: str) -> int:
        return self.model.manifest.labels.index(label)

    def take(self, indices: Indices) -> Self:
        listed = indices.tolist()
        return replace(
            self,
            probabilities=self.probabilities[indices],
            selected=self.selected[indices],
            spans=self.spans[indices],
            unsupported=[self.unsupported[index] for index in listed],
            answered_by=[self.answered_by[index] for index in listed],
        )

    def part(self, start: int, end: int) -> "Scores":
        own = slice(start, end)
        arrays = self.probabilities[own], self.selected[own], self.spans[own]
        return Scores(self.model, *arrays, self.unsupported[own], self.answered_by[own])

    def handed_on(self, tier: Tier, accurate: Description, query_unsupported: str = "") -> Indices:
        """The texts in a language that only the adapter model knows and, in the balanced tier, the doubtful ones.

        Each decides alone, so load has no say.
        """
        manifest, known = self.model.manifest, accurate.languages
        handed = np.array([language in known or query_unsupported in known for language in self.unsupported])
        if manifest.student and tier == "balanced":
            handed |= decisions.doubts(self.probabilities, manifest) > manifest.student.doubt_limit
        return np.flatnonzero(handed)

    def overrule(self, indices: Indices, other: "Scores") -> None:
        """Puts the answers of `other` in place of those at `indices`."""
        self.probabilities[indices], self.selected[indices] = other.probabilities, other.selected
        self.spans[indices] = other.spans
        for index, language in zip(indices.tolist(), other.unsupported, strict=True):
            self.unsupported[index], self.answered_by[index] = language, other.model


@dataclass(frozen=True)
class Ranking:
    """The texts reported for one theme or claim. `indices` are their places in the request."""

    scores: Scores
    indices: list[int]
    query_unsupported: str
    # Where they come from a stored corpus; `indices` are then their places there.
    passages: Sequence[pb.Passage] = ()


def decide(model: Model, work: Work, outputs: Floats, unsupported: list[str], query_unsupported: str = "") -> Scores:
    chances = decisions.probabilities(outputs, model.manifest)
    if len(chances) == len(work.counts):  # one window each, as nearly always
        spans = np.array(work.spans)[:, None].repeat(chances.shape[1], 1)
    else:
        deciding = decisions.deciding_windows(chances, work.counts, model.manifest)
        chances, spans = np.take_along_axis(chances, deciding, axis=0), np.array(work.spans)[deciding]
    selected = decisions.selections(chances, model.manifest)
    if query_unsupported or any(unsupported):
        selected &= np.array([not (language or query_unsupported) for language in unsupported])[:, None]
    return Scores(model, chances, selected, spans, list(unsupported), [model] * len(unsupported))
