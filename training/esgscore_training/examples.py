"""What every source of data yields."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from esgscore.errors import InvalidInputError
from esgscore_training.splits import Split

_NO_ACCENTS = dict.fromkeys(range(0x300, 0x370))


@dataclass(frozen=True)
class Example:
    text: str
    labels: tuple[str, ...]
    split: Split | None
    # The country, article or claim: intervals resample whole groups.
    group: str
    query: str = ""
    language: str = "en"
    # The labels whose absence means "no". None: all of them.
    judged: frozenset[str] | None = None
    # For relevance: the theme is so far from the domain that no other example's passage bears on it.
    far_off: bool = False


@dataclass(frozen=True)
class Source:
    name: str
    task: str
    read: Callable[[Path], Iterable[Example]]
    credit: str
    terms: str
    # "score": the terms are non-commercial or unclear, so no shipped model trains on it.
    use: Literal["ship", "score"] = "ship"

    def load(self, folder: Path) -> list[Example]:
        """Every example outside the reserved bucket."""
        try:
            return [example for example in self.read(folder) if example.split]
        except FileNotFoundError as error:
            raise MissingDataError(
                f"{self.name} needs {error.filename}; name the data folder with --data, "
                "or fill it with `esgscore data fetch`"
            ) from None


class MissingDataError(InvalidInputError):
    """A source's file is not in the data folder."""


def label_name(written: str) -> str:
    """A label as people write it, such as "Biodiversity & Land Use", in the form that models use."""
    return "_".join(re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", written.lower()).translate(_NO_ACCENTS)))


def label_matrix(examples: Sequence[Example], labels: Sequence[str]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Per example and label: whether it applies, and whether that is known."""
    truth = np.array([[label in example.labels for label in labels] for example in examples], dtype=bool)
    judged = np.array([[e.judged is None or label in e.judged for label in labels] for e in examples], dtype=bool)
    return truth, judged | truth
