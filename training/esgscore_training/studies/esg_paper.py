"""Li et al., "Evaluating Multilingual Language Models for Cross-Lingual ESG Issue Identification"."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from esgscore.errors import InvalidInputError
from esgscore_server.manifest import Figure
from esgscore_server.tasks import ESG
from esgscore_training.examples import Example, label_matrix
from esgscore_training.measures import Array, macro_f1, measure
from esgscore_training.recipe import Recipe
from esgscore_training.sources import SOURCES
from esgscore_training.splits import Split
from esgscore_training.studies.runs import frozen_vectors, train_and_predict, with_examples
from esgscore_training.studies.svm import FrozenSvm

FOLDS = 5

_SOURCE = "ml_esg"
# Of a fold's training rows, one in this many tunes or stops the method.
_DEV_PARTS = 7


def paper_examples(folder: Path) -> list[Example]:
    """English and French news, and Chinese headlines in the paper's unified labels."""
    return SOURCES[_SOURCE].load(folder) + SOURCES["dynamic_esg"].load(folder)


@dataclass(frozen=True)
class EsgPaper:
    examples: list[Example]
    # Its backbone is also the frozen encoder.
    recipe: Recipe
    european_only: bool
    folds: int
    folder: Path
    output: Path

    def figures(self, methods: Sequence[str], units: Sequence[str]) -> Iterator[tuple[str, Figure]]:
        """Macro-F1 per language over the rows of the folds run. `units` are "rows" or "articles"."""
        if self.recipe.task != ESG.name or {*self.recipe.train, *self.recipe.dev} != {_SOURCE}:
            raise InvalidInputError(f"the recipe {self.recipe.id} must have only {_SOURCE} in train and dev")
        for unit in units:
            splits = list(self._splits(unit))
            rows = np.concatenate([test for _, _, test in splits])
            groups = np.array([example.group for example in self.examples])[rows]
            for method in methods:
                selected = np.concatenate(
                    [self._method(method, f"{unit}-{fold}")(*split) for fold, split in enumerate(splits, 1)]
                )
                for language in dict.fromkeys(self._languages):
                    own = self._languages[rows] == language
                    name = f"macro-F1, {unit} apart, {language}"
                    yield method, measure(name, macro_f1, groups[own].tolist(), self._truth[rows][own], selected[own])

    def _splits(self, unit: str) -> Iterator[tuple[Array, Array, Array]]:
        """Per fold, its training, dev and test rows."""
        keys = [example.group if unit == "articles" else str(row) for row, example in enumerate(self.examples)]
        shuffled = sorted(set(keys))
        random.Random(0).shuffle(shuffled)
        place = dict(zip(shuffled, range(len(shuffled)), strict=True))
        turn, fold_of = np.divmod([place[key] for key in keys], FOLDS)
        allowed = (self._languages != "zh") | (not self.european_only)
        for fold in range(self.folds):
            known, dev = allowed & (fold_of != fold), turn % _DEV_PARTS == 0
            yield np.flatnonzero(known & ~dev), np.flatnonzero(known & dev), np.flatnonzero(fold_of == fold)

    def _method(self, name: str, fold: str) -> Callable[[Array, Array, Array], Array]:
        if name == "fine-tuned":
            return partial(self._fine_tuned, self.output / fold)
        texts = [example.text for example in self.examples] if name == "svm-words" else None
        return FrozenSvm(self._vectors, self._truth, self._languages, texts).select

    def _fine_tuned(self, run: Path, train: Array, dev: Array, test: Array) -> Array:
        parts: dict[Split, Array] = {"train": train, "dev": dev}
        known = [replace(self.examples[row], split=split) for split, rows in parts.items() for row in rows]
        replaced = {_SOURCE: with_examples(SOURCES[_SOURCE], known)}
        cases = [self.examples[row] for row in test]
        chances, thresholds = train_and_predict(self.recipe, replaced, cases, self.folder, run)
        return np.asarray(chances >= [thresholds[label] for label in ESG.labels])

    @cached_property
    def _vectors(self) -> Array:
        return frozen_vectors(self.recipe, self.examples)

    @cached_property
    def _truth(self) -> Array:
        return label_matrix(self.examples, ESG.labels)[0]

    @cached_property
    def _languages(self) -> Array:
        return np.array([example.language for example in self.examples])
