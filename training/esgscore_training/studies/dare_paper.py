"""The DARE paper's experiments: its ablation, its sweep of the augmentation, and its fact-checking row."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from esgscore.table_writer import staged
from esgscore_server.backbone import WEIGHTS
from esgscore_server.manifest import Figure, Record
from esgscore_server.tasks import CLAIMS, SENTIMENT
from esgscore_training.dataset import load_dataset
from esgscore_training.distillation.augmentation import Episode
from esgscore_training.distillation.course import Course
from esgscore_training.distillation.curve import plot_divergence
from esgscore_training.distillation.distiller import Distiller
from esgscore_training.distillation.pool import Pool
from esgscore_training.distillation.pretraining import pretrain
from esgscore_training.distillation.recipe import StudentRecipe
from esgscore_training.distillation.teachers import RunTeacher, read_rows
from esgscore_training.examples import Example, label_matrix
from esgscore_training.measures import Array, likeliest, macro_f1, mean, measure
from esgscore_training.recipe import Recipe
from esgscore_training.sources import SOURCES
from esgscore_training.splits import LeakGuard, Split
from esgscore_training.studies.runs import with_examples
from esgscore_training.trainer import Trainer

Findings = Iterator[tuple[str, Figure]]

_PARTS_OF_SPEECH, _SELECTOR_SIZES = ("NOUN", "VERB", "ADJ", "ADV"), (32, 64, 128, 256, 512)
_PRETRAINING_TEXTS = 10_000
_SIDES = CLAIMS.labels[:2]


class _Outcome(Record):
    outputs: list[list[float]]
    episodes: list[Episode]


class DarePaper:
    """Every finished model is kept in `folder`, so a stopped study goes on."""

    def __init__(self, teacher: Recipe, student: StudentRecipe, seeds: int, data: Path, folder: Path) -> None:
        self._teacher, self._student, self._seeds, self._data, self._folder = teacher, student, seeds, data, folder
        self._course, self._examples = cache(self._new_course), cache(self._split_examples)

    def ablation(self) -> Findings:
        full, changed = self._student, self._changed
        students = {
            "DARE": ("sentiment", True, full),
            "no distillation": ("sentiment", True, changed("losses", alpha=1)),
            "no domain pretraining": ("sentiment", False, full),
            "no augmentation": ("sentiment", True, full.model_copy(update={"augmentation": None})),
            "no tags": ("sentiment", True, changed("shape", tags=False)),
            "random selector": ("sentiment", True, changed("augmentation", selector="random")),
        }
        for name, pretrained in (("teacher", True), ("teacher, no domain pretraining", False)):
            yield from self._figures(name, "sentiment", [self._teacher_outputs("sentiment", pretrained)])
        for name, plan in students.items():
            outcomes = [self._outcome(name, *plan, seed) for seed in range(self._seeds)]
            yield from self._figures(name, "sentiment", [np.array(outcome.outputs) for outcome in outcomes])
            if name == "DARE":
                episodes = {str(seed): outcome.episodes for seed, outcome in enumerate(outcomes)}
                plot_divergence(episodes, self._folder / "divergence.png")

    def sweep(self) -> Findings:
        for tag in _PARTS_OF_SPEECH:
            for size in _SELECTOR_SIZES:
                recipe = self._changed("augmentation", parts_of_speech=[tag], selector_hidden=size)
                outcome = self._outcome(name := f"{tag}, selector of {size}", "sentiment", True, recipe, 0)
                yield from self._figures(name, "sentiment", [np.array(outcome.outputs)])

    def facts(self) -> Findings:
        for protocol in ("random rows", "claims apart"):
            yield from self._figures("teacher", protocol, [self._teacher_outputs(protocol, True)])
            outcome = self._outcome("DARE", protocol, True, self._student, 0)
            yield from self._figures("DARE", protocol, [np.array(outcome.outputs)])

    def _changed(self, section: str, **changes: object) -> StudentRecipe:
        return self._student.model_copy(update={section: getattr(self._student, section).model_copy(update=changes)})

    def _split_examples(self, protocol: str) -> dict[Split | None, list[Example]]:
        """The paper holds out a quarter at random. The sentiment set has a test split, so that quarter is dev."""
        chance = random.Random(0)
        if protocol == "sentiment":
            examples = [
                replace(e, split="train") if e.split == "dev" and chance.random() < 0.75 else e
                for e in SOURCES["climate_sentiment"].load(self._data)
            ]
        else:
            examples = [e for e in SOURCES["climate_fever"].load(self._data) if e.labels[0] in _SIDES]
        if protocol == "random rows":
            splits: list[Split] = ["train", "dev", "test"]
            examples = [replace(e, split=chance.choices(splits, [65, 10, 25])[0]) for e in examples]
        return {split: [e for e in examples if e.split == split] for split in ("train", "dev", "test")}

    def _backbone(self) -> Path:
        if not ((target := self._folder / "pretrained") / WEIGHTS).exists():
            guard = LeakGuard(example.text for example in SOURCES["climate_sentiment"].load(self._data))
            reports = (e for name in ("esg_reports", "bank_climate") for e in SOURCES[name].load(self._data))
            texts = [e.text for e in reports if e.split == "train" and not guard.leaks(e.text)]
            model = self._teacher.model
            pretrain(model.backbone, model.revision, list(dict.fromkeys(texts))[:_PRETRAINING_TEXTS], 1, target)
        return target

    def _new_course(self, protocol: str, pretrained: bool) -> Course:
        recipe, examples = self._teacher, self._examples(protocol)
        task, source = ("sentiment", "climate_sentiment") if protocol == "sentiment" else ("claims", "climate_fever")
        own = {"backbone": str(self._backbone().resolve()), "revision": None} if pretrained else {}
        model = recipe.model.model_copy(update=own)
        recipe = recipe.model_copy(update={"task": task, "train": {source: 1}, "dev": [source], "model": model})
        run = self._folder / f"teacher, {protocol}{', pretrained' * pretrained}"
        sources = {source: with_examples(SOURCES[source], examples["train"] + examples["dev"])}
        Trainer(recipe, load_dataset(recipe, self._data, sources), run).train()
        pool = Pool(examples["train"], {source: examples["dev"]}, [])
        return Course([RunTeacher(run, self._folder / "teachers")], [pool], self._student, self._data)

    def _teacher_outputs(self, protocol: str, pretrained: bool) -> Array:
        return self._course(protocol, pretrained).teachers[0].outputs(self._examples(protocol)["test"])

    def _outcome(self, name: str, protocol: str, pretrained: bool, recipe: StudentRecipe, seed: int) -> _Outcome:
        if not (path := self._folder / f"{protocol}, {name}, seed {seed}.json").exists():
            course = self._course(protocol, pretrained)
            schedule = recipe.schedule.model_copy(update={"seed": seed})
            distiller = Distiller(recipe.model_copy(update={"schedule": schedule}), course)
            distiller.train()
            rows = read_rows(
                course.vocabulary.windower, course.teachers[0].description, self._examples(protocol)["test"]
            )
            episodes = distiller.selector.episodes if distiller.selector else []
            outcome = _Outcome(outputs=distiller.outputs(rows)[0].tolist(), episodes=episodes)
            with staged(path, replace=True) as partial:
                partial.write_text(outcome.model_dump_json(), encoding="utf-8")
        return _Outcome.model_validate_json(path.read_bytes())

    def _figures(self, name: str, protocol: str, outputs: Sequence[Array]) -> Findings:
        """Several seeds' answers are pooled, and a text is resampled with all of them."""
        labels = SENTIMENT.labels if protocol == "sentiment" else _SIDES
        examples = self._examples(protocol)["test"] * len(outputs)
        truth, chosen = label_matrix(examples, labels)[0], likeliest(np.concatenate(outputs)[:, : len(labels)])
        groups = [example.group for example in examples]
        yield protocol, measure(f"{name}: accuracy", mean, groups, truth[chosen])
        yield protocol, measure(f"{name}: macro-F1", macro_f1, groups, truth, chosen)
