"""Gathers the texts that each teacher labels, with none that a benchmark holds out."""

import logging
import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from esgscore.errors import InvalidInputError
from esgscore_server.manifest import DataSource, Description
from esgscore_server.tasks import CLAIMS, RELEVANCE, TASKS
from esgscore_training.dataset import merge_repeats
from esgscore_training.distillation.lessons import unlabelled
from esgscore_training.distillation.recipe import Head
from esgscore_training.examples import Example, MissingDataError, Source
from esgscore_training.sources import SOURCES
from esgscore_training.splits import LeakGuard

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pool:
    """One head's texts. One that is there only for its teacher has no label judged."""

    train: list[Example]
    dev: dict[str, list[Example]]
    credits: list[DataSource]

    @property
    def dev_examples(self) -> list[Example]:
        return [example for examples in self.dev.values() for example in examples]


def load_pools(
    heads: Mapping[str, Head], models: Sequence[Description], folder: Path, sources: Mapping[str, Source] = SOURCES
) -> list[Pool]:
    """One per teacher. The heads share an encoder, so what one holds out stays out of all."""
    heads = {model.task: heads[model.task] for model in models}
    names = dict.fromkeys(name for head in heads.values() for name in (*head.train, *head.dev))
    loaded = {name: sources[name].load(folder) for name in names}
    for name in {name for head in heads.values() for name in head.held_out} - set(loaded):
        with suppress(MissingDataError):  # nothing leaks into a benchmark that cannot be run
            loaded[name] = sources[name].load(folder)
    judges = {name for head in heads.values() for name in (*head.dev, *head.held_out)}
    held_out = [(sources[name].task, e) for name in judges for e in loaded[name] if e.split != "train"]
    trained_themes = {e.query for examples in loaded.values() for e in examples if e.split == "train"}
    # Themes may be shared between splits by design; claims may not.
    queries = (e.query for task, e in held_out if e.query and (task == CLAIMS.name or e.query not in trained_themes))
    guard = LeakGuard([*(example.text for _, example in held_out), *queries])

    pools = []
    for model in models:
        task, head = model.task, heads[model.task]
        # A teacher with labels of its own has no use for a source's.
        shared_labels = set(TASKS[task].labels) <= set(model.labels)
        drawn = {name: _draw(loaded[name], most, guard) for name, most in head.train.items()}
        train = [
            example if shared_labels and sources[name].task == task else unlabelled(example)
            for name, examples in drawn.items()
            for example in examples
        ]
        dev = {
            name: [e if shared_labels else unlabelled(e) for e in loaded[name] if e.split == "dev"] for name in head.dev
        }
        if empty := [name for name, examples in (*drawn.items(), *dev.items()) if not examples]:
            raise InvalidInputError(f"{empty[0]} has no examples to use; take it out of the recipe")
        if model.reads_pairs:
            train = [example for example in train if example.query]
        elif task != RELEVANCE.name:
            train = merge_repeats(train) if model.multi_label else list({e.text: e for e in reversed(train)}.values())
        log.info("%s: %d texts for its teacher", task, len(train))
        credits = [
            DataSource(name=name, credit=sources[name].credit, terms=sources[name].terms, examples=len(examples))
            for name, examples in drawn.items()
        ]
        pools.append(Pool(train, dev, credits))
    return pools


def _draw(examples: Sequence[Example], most: int, guard: LeakGuard) -> list[Example]:
    """Always in one order, so that heads draw the same texts, and a larger draw holds a smaller one."""
    distinct = list({(e.query, e.text, e.labels): e for e in examples if e.split == "train"}.values())
    random.Random(0).shuffle(distinct)
    drawn: list[Example] = []
    for example in distinct:
        if len(drawn) < most and not any(guard.leaks(text) for text in (example.text, example.query) if text):
            drawn.append(example)
    return drawn
