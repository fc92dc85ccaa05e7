"""P-BAAL on the relevance benchmark: the pool's labels are hidden, and handed over as the loop asks for them."""

import logging
import random
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from esgscore.errors import InvalidInputError
from esgscore.table_writer import staged
from esgscore_server.decisions import Floats, selections
from esgscore_server.manifest import Record
from esgscore_training.active.loop import ActiveLearner
from esgscore_training.active.plan import Plan
from esgscore_training.dataset import load_dataset
from esgscore_training.examples import Example, label_matrix, label_name
from esgscore_training.frozen_layers import Key
from esgscore_training.learner import Learner
from esgscore_training.recipe import Recipe
from esgscore_training.sources import SOURCES

log = logging.getLogger(__name__)

# The best of a few tried on dev with all labels; for prefix tuning, the only one.
LEARNING_RATES = {"bottleneck": 5e-3, "prefix": 3e-3, "mam": 1e-3}
# As shares of the pool. Every arm starts with a tenth.
STEPS, DECLINES = (0.05, 0.1, 0.2), (0.1, 0.2, 0.4)
PAPER_LOOP, LAST_RESET, RESET = "the paper's loop", "last round reset", "every round reset"


class Arm(NamedTuple):
    name: str
    adapter: str
    plan: Plan
    # A timed arm fills a cache of its own, or has none. The rest share one, to save time.
    cache: str = "shared"


class Point(Record):
    labels: int
    dev: float
    test: float
    # Processor time so far, without scoring the test pairs.
    seconds: float


class Curve(Record):
    backbone: str
    arm: str
    seed: int
    # What the curve depends on, so that a folder never mixes studies.
    settings: str
    points: list[Point]


def arms(pool: int, adapter: str) -> list[Arm]:
    """Strategies, steps and speed are compared on `adapter`, with half the pool labelled."""
    tenth = pool // 10
    whole = Plan(strategy="entropy", reset=False, first=tenth, step=tenth, sample=pool // 3)

    def varied(name: str, cache: str = "shared", **changes: object) -> Arm:
        return Arm(name, adapter, whole.model_copy(update={"budget": 5 * tenth, **changes}), cache)

    return [
        *(Arm(f"{kind}, all labels", kind, whole.model_copy(update={"first": pool})) for kind in LEARNING_RATES),
        *(Arm(f"{kind}, active", kind, whole, "own" if kind == adapter else "shared") for kind in LEARNING_RATES),
        varied(PAPER_LOOP, "none", reset=True, sample=None),
        varied(LAST_RESET, "own"),
        varied(RESET, "own", reset=True),
        varied("random", strategy="random", budget=None),
        *(varied(strategy, strategy=strategy) for strategy in ("diverse", "committee")),
        *(varied(f"step {share:.0%}", step=round(pool * share)) for share in STEPS if share != 0.1),
        *(varied(f"declining {share:.0%}", decline=share) for share in DECLINES),
    ]


class ActivePaper:
    def __init__(self, recipe: Recipe, pool: int, folder: Path, output: Path) -> None:
        data = load_dataset(recipe, folder)
        self._recipe, self._pool, self._output = recipe, pool, output
        self._train, self._dev = ([e for source in side.values() for e in source] for side in (data.train, data.dev))
        self._test = [e for name in recipe.dev for e in SOURCES[name].load(folder) if e.split == "test"]
        if pool > len(self._train) or not self._test:
            raise InvalidInputError(f"{recipe.id} has {len(self._train)} training and {len(self._test)} test examples")
        self._cache: dict[Key, Tensor] = {}

    def curves(self, backbones: Sequence[str], chosen: Sequence[Arm], seeds: int) -> Iterator[Curve]:
        """Each is saved when it ends, and read back if it is there."""
        self._output.mkdir(parents=True, exist_ok=True)
        for backbone in backbones or [self._recipe.model.backbone]:
            self._cache.clear()
            for seed in range(seeds):
                yield from (self._curve(backbone, arm, seed) for arm in chosen)

    def _curve(self, backbone: str, arm: Arm, seed: int) -> Curve:
        model, schedule = self._recipe.model, self._recipe.schedule
        revision = model.revision if backbone == model.backbone else None
        model = model.model_copy(update={"backbone": backbone, "revision": revision, "adapter": arm.adapter})
        schedule = schedule.model_copy(update={"seed": seed, "learning_rate": LEARNING_RATES[arm.adapter]})
        recipe = self._recipe.model_copy(update={"model": model, "schedule": schedule})
        settings = f"{self._pool} {arm.plan.model_dump_json()} {recipe.model_dump_json(exclude_defaults=True)}"
        path = self._output / f"{label_name(f'{backbone} {arm.name} {seed}')[-200:]}.json"
        if not path.exists():
            curve = Curve(
                backbone=backbone, arm=arm.name, seed=seed, settings=settings, points=self._points(recipe, arm)
            )
            with staged(path, replace=True) as file:
                file.write_text(curve.model_dump_json(), encoding="utf-8")
            log.info("%s, seed %d: dev accuracy %.3f", arm.name, seed, curve.points[-1].dev)
        if (curve := Curve.model_validate_json(path.read_bytes())).settings != settings:
            raise InvalidInputError(f"{self._output} holds a study with other settings; choose another folder")
        return curve

    def _points(self, recipe: Recipe, arm: Arm) -> list[Point]:
        torch.manual_seed(recipe.schedule.seed)
        learner, shared = Learner(recipe), self._cache
        frozen = learner.objective.frozen_layers
        own = shared if arm.cache == "shared" else {}
        frozen.kept, frozen.enabled = own, arm.cache != "none"

        def accuracy(examples: Sequence[Example], chances: Floats) -> float:
            truth = label_matrix(examples, learner.description.labels)[0]
            return float((selections(chances, learner.description) == truth).all(1).mean())

        pool = random.Random(recipe.schedule.seed).sample(self._train, self._pool)
        active = ActiveLearner(learner, arm.plan)
        rounds = active.run(pool, list, self._dev, partial(accuracy, self._dev))
        points, seconds, began = [], 0.0, time.process_time()
        for now in rounds:
            seconds += time.process_time() - began
            frozen.kept, frozen.enabled = shared, True
            test = accuracy(self._test, learner.probabilities(self._test))
            points.append(Point(labels=now.labelled, dev=now.dev_score or 0, test=test, seconds=seconds))
            if arm.name == LAST_RESET and now.labelled + arm.plan.step == arm.plan.budget:
                active.plan = arm.plan.model_copy(update={"reset": True})
            frozen.kept, frozen.enabled, began = own, arm.cache != "none", time.process_time()
        return points
