"""Labels as people write them in a cell."""

import re
from collections.abc import Iterable, Sequence

from esgscore.errors import InvalidInputError
from esgscore_server.manifest import Description
from esgscore_server.tasks import CLAIMS, RELEVANCE, Task
from esgscore_training.examples import label_name

QUERY_COLUMNS = {RELEVANCE.name: "theme", CLAIMS.name: "claim"}
NONE, SKIP, IRRELEVANT = "none", "skip", "irrelevant"

_RELEVANCE_WORDS = dict.fromkeys(["relevant", "yes", "true", "1", "1_0"], RELEVANCE.labels) | dict.fromkeys(
    [IRRELEVANT, "not_relevant", "no", "false", "0", "0_0"], ()
)
_LONGEST_LABEL = 40


def parse_labels(cell: str, model: Description) -> tuple[str, ...]:
    """In the model's order. An error's message goes on from "row 7"."""
    if model.task == RELEVANCE.name:
        if (found := _RELEVANCE_WORDS.get(label_name(cell))) is None or cell.startswith("-"):
            raise InvalidInputError("must be labelled relevant or irrelevant")
        return found
    labels: set[str] = set()
    for part in _parts(cell):
        if (names := _known_names(part, [*model.labels, *[NONE] * model.multi_label])) is None:
            raise InvalidInputError(
                f"has the unknown label {part[:_LONGEST_LABEL]!r}; {model.id} knows {', '.join(model.labels)}"
            )
        labels.update(names)
    if not model.multi_label and len(labels) != 1:
        raise InvalidInputError(f"needs exactly one of {', '.join(model.labels)}")
    if NONE in labels - set(model.labels) and len(labels) > 1:
        raise InvalidInputError(f"has both {NONE} and a label")
    return tuple(label for label in model.labels if label in labels)


def written_labels(labels: Sequence[str], model: Description) -> str:
    return ", ".join(labels) or (IRRELEVANT if model.task == RELEVANCE.name else NONE)


def choices(model: Description) -> list[str]:
    """What a person may answer."""
    return [*model.labels, *[written_labels((), model)] * model.multi_label]


def labels_in(cell: str, task: Task, multi_label: bool) -> Iterable[str]:
    """The labels that a cell names, where no list of them is given. An error's message goes on from "row 7"."""
    for part in _parts(cell):
        for name in _known_names(part, task.labels) or [label_name(part)]:
            # A sign or another script would be lost in the name, and two labels could become one.
            lossy = _is_negative(part) or any(c.isalnum() and not label_name(c) for c in part)
            if lossy or name in ("", SKIP) or len(name) > _LONGEST_LABEL:
                raise InvalidInputError(
                    f"has {part[:_LONGEST_LABEL]!r}, which cannot name a label; use up to {_LONGEST_LABEL} "
                    f"Latin letters, digits and spaces, and not the word {SKIP}"
                )
            if name != NONE or not multi_label:
                yield name


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in re.split(r"[,;|\n]", cell) if part.strip()]


def _is_negative(part: str) -> bool:
    return bool(re.match(r"[-\u2212]\d", part))


def _known_names(part: str, labels: Sequence[str]) -> list[str] | None:
    # A space may stand within a label, as in "Land use", or between two, as `esgscore score` writes them.
    names = [label_name(part)] if label_name(part) in labels else list(map(label_name, part.split()))
    return names if set(names) <= set(labels) and not _is_negative(part) else None
