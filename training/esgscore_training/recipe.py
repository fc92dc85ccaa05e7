"""A recipe: one small TOML file that says how to train one model."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from esgscore.errors import InvalidInputError
from esgscore_export.network import Architecture
from esgscore_server.manifest import Description, Record, describe
from esgscore_server.tasks import TASKS
from esgscore_training.sources import source_for

SHIPPED_RECIPES = Path(__file__).parent / "recipes"


class Schedule(Record):
    epochs: PositiveInt = 4
    # Training stops after this many epochs in a row with no better dev score.
    patience: PositiveInt = 2
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-3
    # Dropout costs a fifth of the time on a CPU.
    dropout: bool = False
    seed: int = 0


class Recipe(Record):
    id: str
    task: str
    languages: list[str]
    # Default: the task's own.
    labels: list[str] = []
    multi_label: bool | None = None
    window_tokens: int = 128
    pair_order: Literal["query_then_text", "text_then_query"] = "query_then_text"
    # Source name to passes per epoch: 0.5 draws a new half each time.
    train: dict[str, PositiveFloat] = Field(min_length=1)
    # These sources' dev splits stop training and calibrate the model.
    dev: list[str] = Field(min_length=1)
    # Benchmarks beyond those two lists whose dev and test texts must stay out of training.
    held_out: list[str] = []
    # Off only to follow a paper whose splits leak.
    drop_leaks: bool = True
    # Those of `dev` that calibrate, where some are closer to the truth. Default: all.
    calibrate_on: list[str] = []
    # Divides the fitted logits. Above 1 where people agree with the model less often than its dev labels do.
    temperature: PositiveFloat = 1
    # The share of short examples set among sentences with nothing to report, so that a key sentence
    # still counts in a full window.
    buried: float = Field(default=0, ge=0, le=1)
    # For multi-label tasks. Default: the one with the best F1 on dev.
    threshold: float | None = Field(default=None, gt=0, lt=1)
    # For the others: a rare label that is worth selecting at a lower probability.
    label_weights: dict[str, PositiveFloat] = {}
    known_failures: list[str] = []
    # For two towers. True: the data judges pairs, so no other pair is taken for irrelevant.
    judged_pairs: bool = False
    model: Architecture
    schedule: Schedule = Schedule()

    def description(self) -> Description:
        """The model as far as it is known before training."""
        task = TASKS[self.task]
        labels = self.model.head_labels or self.labels or list(task.labels)
        multi_label = task.multi_label if self.multi_label is None else self.multi_label
        pair_reading = "towers" if self.model.head == "towers" else self.pair_order
        return Description(
            id=self.id,
            task=self.task,
            labels=labels,
            multi_label=multi_label,
            languages=self.languages,
            window_tokens=self.window_tokens,
            reads=pair_reading if task.has_query else "texts",
            thresholds=dict.fromkeys(labels, self.threshold or 0.5) if multi_label else {},
            label_weights=self.label_weights,
            known_failures=self.known_failures,
        )


def read_recipe(name: str) -> Recipe:
    with recipe_file(name, SHIPPED_RECIPES) as fields:
        recipe = Recipe.model_validate(fields)
        if recipe.task not in TASKS:
            raise InvalidInputError(f"task must be one of {', '.join(TASKS)}")
        if recipe.model.head == "towers" and recipe.task != "relevance":
            raise InvalidInputError("only relevance can have two towers")
        if not set(recipe.calibrate_on) <= set(recipe.dev):
            raise InvalidInputError("calibrate_on may name only sources that are in dev")
        recipe.description()
        for source in (*recipe.train, *recipe.dev, *recipe.held_out):
            source_for(source, recipe.task)
    return recipe


@contextmanager
def recipe_file(name: str, folder: Path) -> Iterator[dict[str, Any]]:
    """A TOML file, or the name of one that ships in `folder`. An error within the block names the file."""
    shipped = {path.stem: path for path in sorted(folder.rglob("*.toml"))}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise InvalidInputError(f"no recipe {name}; give a TOML file or one of {', '.join(shipped)}")
    try:
        yield tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InvalidInputError(f"{path}: {describe(error) if isinstance(error, ValidationError) else error}") from None
