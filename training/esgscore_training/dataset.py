"""Gathers a recipe's training and dev examples, with nothing leaking from one into the other."""

import logging
import random
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from esgscore.errors import InvalidInputError
from esgscore_server.manifest import DataSource
from esgscore_server.tasks import CLAIMS, TASKS
from esgscore_training.examples import Example, MissingDataError, Source
from esgscore_training.recipe import Recipe
from esgscore_training.sources import SOURCES
from esgscore_training.splits import LeakGuard

log = logging.getLogger(__name__)

# Sorting this many batches by length saves most of the padding and keeps the sources mixed.
_SORTED_BATCHES = 6
# About one window of 128 tokens.
_BURIED_BYTES = 480


@dataclass(frozen=True)
class Dataset:
    train: dict[str, list[Example]]
    dev: dict[str, list[Example]]
    credits: list[DataSource]

    def epoch(self, recipe: Recipe, number: int) -> list[list[Example]]:
        """One epoch's batches, shuffled. Every epoch has the same number."""
        chance, batch_size = random.Random(f"{recipe.schedule.seed} {number}"), recipe.schedule.batch_size
        drawn = []
        for name, examples in self.train.items():
            whole, part = divmod(max(1, round(recipe.train[name] * len(examples))), len(examples))
            drawn += examples * whole + chance.sample(examples, part)
        chance.shuffle(drawn)
        if recipe.buried:
            drawn = _bury_some(drawn, recipe, chance)
        return batches_of(drawn, batch_size, chance)


def batches_of(shuffled: list[Example], size: int, chance: random.Random) -> list[list[Example]]:
    batches = []
    for pool in _chunks(shuffled, size * _SORTED_BATCHES):
        batches += _chunks(sorted(pool, key=lambda example: _size(example.text)), size)
    chance.shuffle(batches)
    return batches


def _bury_some(examples: list[Example], recipe: Recipe, chance: random.Random) -> list[Example]:
    background, fillers = TASKS[recipe.task].background, defaultdict(list)
    for example in examples:
        if example.judged is None and set(example.labels) <= {background} and _size(example.text) < _BURIED_BYTES / 3:
            fillers[example.language].append(example.text)

    def bury(example: Example) -> Example:
        parts = [example.text]
        for filler in chance.choices(fillers[example.language], k=8):
            if _size(" ".join([*parts, filler])) <= _BURIED_BYTES:
                parts.insert(chance.randint(0, len(parts)), filler)
        return replace(example, text=" ".join(parts))

    return [
        bury(example)
        if fillers[example.language] and _size(example.text) < _BURIED_BYTES / 2 and chance.random() < recipe.buried
        else example
        for example in examples
    ]


def _size(text: str) -> int:
    """Bytes follow the number of tokens across scripts, as characters do not."""
    return len(text.encode())


def _chunks(examples: list[Example], size: int) -> list[list[Example]]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]


def load_dataset(recipe: Recipe, folder: Path, sources: Mapping[str, Source] = SOURCES) -> Dataset:
    loaded = {name: sources[name].load(folder) for name in dict.fromkeys([*recipe.train, *recipe.dev])}
    for name in recipe.held_out:
        with suppress(MissingDataError):  # nothing leaks into a benchmark that cannot be run
            loaded[name] = sources[name].load(folder)

    def own_texts(example: Example) -> list[str]:
        # Themes are shared between splits by design; claims are not.
        return [example.text, example.query] if recipe.task == CLAIMS.name else [example.text]

    held_out = (example for examples in loaded.values() for example in examples if example.split != "train")
    guard = LeakGuard(text for example in held_out for text in own_texts(example) if recipe.drop_leaks)
    train = {}
    for name in recipe.train:
        examples = [example for example in loaded[name] if example.split == "train"]
        train[name] = [example for example in examples if not any(map(guard.leaks, own_texts(example)))]
        log.info("%s: %d examples, %d more dropped as leaks", name, len(train[name]), len(examples) - len(train[name]))
    dev = {name: [example for example in loaded[name] if example.split == "dev"] for name in recipe.dev}
    for split, by_source in (("training", train), ("dev", dev)):
        for name, examples in by_source.items():
            if not examples:
                raise InvalidInputError(f"{name} has no {split} examples; take it out of the recipe")
            if recipe.description().multi_label:
                by_source[name] = merge_repeats(examples)
    credits = [
        DataSource(name=name, credit=sources[name].credit, terms=sources[name].terms, examples=len(examples))
        for name, examples in train.items()
    ]
    return Dataset(train, dev, credits)


def merge_repeats(examples: list[Example]) -> list[Example]:
    """A passage filed once under energy and once under transport is about both."""
    merged: dict[tuple[str, str], Example] = {}
    for example in examples:
        first = merged.get(key := (example.query, example.text), example)
        merged[key] = replace(first, labels=tuple(dict.fromkeys(first.labels + example.labels)))
    return list(merged.values())
