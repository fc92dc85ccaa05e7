"""What a benchmark is given, and what it gives back."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from esgscore_server.manifest import Figure
from esgscore_server.scorer import Scorer
from esgscore_training.examples import Example
from esgscore_training.measures import Array
from esgscore_training.splits import Split


class Cases(NamedTuple):
    scorer: Scorer
    split: Split
    # Of every split.
    source: list[Example]
    folder: Path

    def of(self, split: Split) -> list[Example]:
        return [example for example in self.source if example.split == split]

    @property
    def examples(self) -> list[Example]:
        return self.of(self.split)


class Answers(NamedTuple):
    """What lies behind a figure. Arrays are indexed by case, then by label."""

    name: str
    labels: Sequence[str]
    groups: Sequence[str]
    truth: Array
    probabilities: Array
    selected: Array


Findings = Iterator[Figure | Answers]


def groups_of(examples: Sequence[Example]) -> list[str]:
    return [example.group for example in examples]
