"""What a bundle's manifest.json says. docs/bundles.md describes the format."""

from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from esgscore_server.tasks import TASKS

FORMAT_VERSION = 1

Label = Annotated[str, Field(pattern=r"^[a-z0-9]+(_[a-z0-9]+)*$", max_length=40)]
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Record(BaseModel):
    """Frozen, and strict about names, so that a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def describe(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ") for problem in error.errors()[:3]
    )


class Backbone(Record):
    """The frozen model that a bundle leaves out: a Hugging Face repository, or a local folder."""

    name: str
    revision: str | None
    files: dict[FileName, Sha256]


class Calibration(Record):
    """Probabilities come from `output * scale + bias`."""

    scale: float = Field(default=1.0, gt=0)
    bias: float = 0.0


class DataSource(Record):
    name: str
    credit: str
    terms: str
    examples: int


class Figure(Record):
    """A test score, with its 95% interval."""

    name: str
    value: float
    low: float
    high: float


class Distilled(Record):
    """What a student has that an adapter model has not."""

    teacher: str
    # Where this task's outputs stand among the graph's, which may serve several tasks: from, and up to.
    columns: tuple[NonNegativeInt, PositiveInt]
    # The balanced tier asks the adapter model where the student's doubt is above this.
    doubt_limit: float = Field(ge=0)


class Description(Record):
    """What training knows of a model."""

    id: str = Field(pattern=r"^[\w.-]+$", max_length=64)
    task: str
    labels: list[Label] = Field(min_length=1)
    multi_label: bool
    languages: list[Annotated[str, Field(pattern=r"^[a-z]{2,3}$")]] = Field(min_length=1)
    window_tokens: int = Field(ge=16)
    # "texts": one text gives logits. "towers": each text gives a unit vector, and a pair their dot product.
    # The other two read a pair as one sequence, in the order named.
    reads: Literal["texts", "towers", "query_then_text", "text_then_query"]
    calibration: Calibration = Calibration()
    thresholds: dict[Label, Annotated[float, Field(gt=0, lt=1)]] = {}
    # Where labels exclude each other, the largest product of probability and weight is selected. Default: 1.
    label_weights: dict[Label, Annotated[float, Field(gt=0)]] = {}
    sources: list[DataSource] = []
    scores: dict[str, float] = {}
    known_failures: list[str] = []
    student: Distilled | None = None

    @field_validator("task")
    @classmethod
    def _known_task(cls, task: str) -> str:
        if task not in TASKS:
            raise ValueError(f"must be one of {', '.join(TASKS)}")
        return task

    @model_validator(mode="after")
    def _fits_task(self) -> Self:
        task, labels = TASKS[self.task], set(self.labels)
        if len(labels) < len(self.labels):
            raise ValueError("labels must differ from each other")
        if task.has_query and not set(task.labels) <= labels <= {*task.labels, task.background}:
            raise ValueError(f"{task.name} needs the labels {', '.join(task.labels)}")
        if task.has_query == (self.reads == "texts") or (self.reads == "towers" and len(labels) > 1):
            raise ValueError(f"a {task.name} model cannot read {self.reads}")
        if self.multi_label and set(self.thresholds) != labels:
            raise ValueError("a multi-label model needs one threshold per label")
        if not set(self.label_weights) <= (set() if self.multi_label else labels):
            raise ValueError("label_weights is for the labels of a model that selects exactly one")
        return self

    @property
    def reads_pairs(self) -> bool:
        return self.reads in ("query_then_text", "text_then_query")


class Manifest(Description):
    format_version: int = FORMAT_VERSION
    backbone: Backbone | None
    precision: Literal["int8", "fp32"]
    # Per benchmark, as `esgscore evaluate --record` measured them.
    test_scores: dict[str, list[Figure]] = {}
    files: dict[FileName, Sha256]

    def description(self) -> Description:
        return Description(**{name: getattr(self, name) for name in Description.model_fields})
