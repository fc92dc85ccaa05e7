"""A student's recipe: one small TOML file that says what it looks like and how it learns."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from esgscore_export.student import TAGS, Shape
from esgscore_server.manifest import Record
from esgscore_server.tasks import TASKS
from esgscore_training.recipe import recipe_file
from esgscore_training.sources import SOURCES, source_for

STUDENT_RECIPES = Path(__file__).parent / "recipes"


class Head(Record):
    """The public data for one task."""

    # Source name to the most texts drawn from it. Labels count where the source is of this task.
    train: dict[str, PositiveInt] = Field(min_length=1)
    dev: list[str] = Field(min_length=1)
    # Benchmarks beyond `dev` whose dev and test texts must stay out of training.
    held_out: list[str] = []
    # Replaces the recipe's.
    escalated_share: float | None = Field(default=None, ge=0, le=1)
    # Default: the teacher's. A text in another of the teacher's goes to the teacher in every tier.
    languages: list[str] = []
    known_failures: list[str] = []


class Losses(Record):
    """The loss is `alpha` times that of the hard labels, plus `1 - alpha` times the weighted sum of the others."""

    alpha: float = Field(default=0.1, ge=0, le=1)
    # Of the predictions: their KL divergence, and the squared error of logits and of probabilities.
    divergence: NonNegativeFloat = 1
    logits: NonNegativeFloat = 0.7
    probabilities: NonNegativeFloat = 0
    # Of a two-tower teacher's vectors: one minus the cosine.
    vectors: NonNegativeFloat = 15
    # Squared errors inside the teacher, which must then be one run of `esgscore train`.
    attention: NonNegativeFloat = 0
    hidden: NonNegativeFloat = 0
    embedding: NonNegativeFloat = 0

    @property
    def inside(self) -> bool:
        return self.alpha < 1 and bool(self.attention or self.hidden or self.embedding)


class Augmentation(Record):
    # Each text gets one variant, in which one of these parts of speech is swapped.
    parts_of_speech: list[str] = Field(default=["NOUN", "VERB", "ADJ", "ADV"], min_length=1)
    # The chance that a word of that kind is swapped. At least one is.
    swapped_share: float = Field(default=0.5, gt=0, le=1)
    selector: Literal["reinforced", "random", "all"] = "reinforced"
    selector_hidden: PositiveInt = 128
    selector_rate: PositiveFloat = 0.02
    # The selector is rewarded after this many steps, since each reward takes a pass over dev.
    episode_steps: PositiveInt = 6


class StudentSchedule(Record):
    epochs: PositiveInt = 8
    # A small pool gets more epochs, until it has had this many steps.
    least_steps: PositiveInt = 600
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 2e-3
    word_rate: PositiveFloat = 1e-2
    word_dropout: float = Field(default=0.05, ge=0, lt=1)
    seed: int = 0


class StudentRecipe(Record):
    # Each head is named TASK-ID.
    id: str = Field(default="student", pattern=r"^[\w.-]{1,40}$")
    # What they start from: the teacher's embeddings reduced, or those with its answers for each token alone.
    word_vectors: Literal["embeddings", "answers"] = "answers"
    shape: Shape = Shape()
    losses: Losses = Losses()
    augmentation: Augmentation | None = None
    schedule: StudentSchedule = StudentSchedule()
    # The balanced tier hands on texts as doubtful as this share of the dev texts.
    escalated_share: float = Field(default=0.25, ge=0, le=1)
    heads: dict[str, Head] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for task, head in self.heads.items():
            if task not in TASKS:
                raise ValueError(f"heads must be among {', '.join(TASKS)}")
            if unknown := {*head.train, *head.held_out} - set(SOURCES):
                raise ValueError(f"{min(unknown)!r} is no source; `esgscore data list` shows them")
            for name in head.dev:
                source_for(name, task)
        if self.shape.encoder != "bilstm" and (self.shape.tags or self.losses.attention):
            raise ValueError("only the bilstm encoder has tags and attention")
        if self.augmentation and not set(self.augmentation.parts_of_speech) <= set(TAGS):
            raise ValueError(f"parts_of_speech must be among {', '.join(TAGS)}")
        return self


def read_student_recipe(name: str) -> StudentRecipe:
    with recipe_file(name, STUDENT_RECIPES) as fields:
        return StudentRecipe.model_validate(fields)
