"""Makes a recipe and its first weights from what a user asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import ValidationError

from esgscore.errors import InvalidInputError
from esgscore_export.network import Architecture
from esgscore_server.manifest import Calibration, describe
from esgscore_server.tasks import RELEVANCE, TASKS
from esgscore_training.label_cells import labels_in
from esgscore_training.learner import Learner
from esgscore_training.own.shipped import from_shipped
from esgscore_training.recipe import Recipe, Schedule, read_recipe

# The name of the recipe's one source.
OWN = "own"

_RATES = {"lora": 1e-3, "bottleneck": 2e-3, "prefix": 2e-3, "mam": 1e-3}
# Until dev labels calibrate untrained towers: an even chance at a cosine of 0.3.
_BARE_TOWERS = Calibration(scale=10, bias=-3)


@dataclass(frozen=True)
class OwnModel:
    task: str
    labels: Sequence[str] = ()
    multi_label: bool | None = None
    # None: the task's shipped model.
    backbone: str | None = None
    adapter: Literal["bottleneck", "prefix", "mam", "lora"] | None = None
    tuned_layers: int | None = None
    languages: Sequence[str] = ()
    name: str | None = None
    epochs: int | None = None
    seed: int | None = None

    @property
    def selects_many(self) -> bool:
        return TASKS[self.task].multi_label if self.multi_label is None else self.multi_label

    def recipe(self, usual_epochs: int) -> Recipe:
        task, shipped = TASKS[self.task], read_recipe(self.task)
        if task.has_query and (self.labels or self.multi_label is not None):
            raise InvalidInputError(f"the labels of {task.name} are fixed; for labels of your own, use --task topics")
        # Of P-BAAL's three adapters, MAM learns most from few labels.
        adapter = self.adapter or "mam"
        if self.backbone:
            head: Literal["towers", "mean"] = "towers" if task is RELEVANCE else "mean"
            options = read_recipe("topics").model.options if adapter == "lora" else {}
            model = Architecture(backbone=self.backbone, adapter=adapter, options=options, head=head)
        elif self.adapter in (None, shipped.model.adapter):
            model = shipped.model
        else:
            raise InvalidInputError(f"the shipped adapter is {shipped.model.adapter}; for another, give a --backbone")
        rate = _RATES[adapter] if self.backbone else shipped.schedule.learning_rate
        try:
            recipe = Recipe(
                id=self.name or f"own-{task.name}",
                task=task.name,
                languages=list(self.languages) or (["en"] if self.backbone else shipped.languages),
                labels=self._label_names(),
                multi_label=self.multi_label,
                window_tokens=shipped.window_tokens,
                pair_order=shipped.pair_order,
                train={OWN: 1},
                dev=[OWN],
                judged_pairs=True,
                model=model.model_copy(update={"tuned_layers": self.tuned_layers}),
                schedule=Schedule(
                    epochs=self.epochs or usual_epochs, batch_size=16, learning_rate=rate, seed=self.seed or 0
                ),
            )
            description = recipe.description()
        except ValidationError as error:
            raise InvalidInputError(f"{describe(error)}; see --name, --language and --label") from None
        if len(description.labels) < 2 and not description.multi_label:
            raise InvalidInputError("a model that selects exactly one label needs two or more; or give --multi-label")
        return recipe

    def learner(self, recipe: Recipe) -> Learner:
        torch.manual_seed(recipe.schedule.seed)
        if not self.backbone:
            return from_shipped(recipe)
        learner = Learner(recipe)
        if recipe.model.head == "towers":
            learner.description = learner.description.model_copy(update={"calibration": _BARE_TOWERS})
        return learner

    def _label_names(self) -> list[str]:
        try:
            names = [n for label in self.labels for n in labels_in(label, TASKS[self.task], self.selects_many)]
        except InvalidInputError as error:
            raise InvalidInputError(f"--label {error}") from None
        return list(dict.fromkeys(names))
