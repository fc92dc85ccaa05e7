"""Scores a model on a user's labelled table."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from esgscore.errors import InvalidInputError
from esgscore.table_reader import Row, read_table
from esgscore_server.manifest import Description
from esgscore_server.scorer import Scorer
from esgscore_server.tasks import CLAIMS, RELEVANCE
from esgscore_training.evaluation.cases import Findings
from esgscore_training.evaluation.claims import claim_findings
from esgscore_training.evaluation.labels import f1_figure, label_answers, likeliest_calibration, overall_calibration
from esgscore_training.evaluation.relevance import pair_answers
from esgscore_training.examples import Example, label_name
from esgscore_training.measures import auc, mean, measure, micro_f1

_QUERY_COLUMNS = {RELEVANCE.name: "theme", CLAIMS.name: "claim"}
_RELEVANCE_WORDS = dict.fromkeys(["relevant", "yes", "true", "1", "1_0"], RELEVANCE.labels) | dict.fromkeys(
    ["irrelevant", "not_relevant", "no", "false", "0", "0_0"], ()
)


class Columns(NamedTuple):
    text: str = "text"
    label: str = "label"
    group: str | None = None


def read_labelled(path: Path, columns: Columns, model: Description) -> list[Example]:
    query = _QUERY_COLUMNS.get(model.task)
    text, label, group = columns
    examples = []
    for row in read_table(path, [name for name in (text, label, group, query) if name]):
        if empty := [name for name in (text, query) if name and not row.cells[name]]:
            raise InvalidInputError(f"{path}: row {row.number} has no {empty[0]}")
        asked = row.cells[query] if query else ""
        # Without a group column, rows of one claim or of one text are resampled together.
        key = row.cells[group] if group else asked if model.task == CLAIMS.name else row.cells[text]
        examples.append(Example(row.cells[text], _labels(path, row, label, model), "test", key, asked))
    return examples


def _labels(path: Path, row: Row, column: str, model: Description) -> tuple[str, ...]:
    cell = row.cells[column]
    if model.task == RELEVANCE.name:
        if (found := _RELEVANCE_WORDS.get(label_name(cell))) is None or cell.startswith("-"):
            raise InvalidInputError(f"{path}: row {row.number} must be labelled relevant or irrelevant")
        return found
    labels: list[str] = []
    for part in filter(str.strip, re.split(r"[,;|\n]", cell)):
        # A space may stand within a label, as in "Land use", or between two, as `esgscore score` writes them.
        names = [label_name(part)] if label_name(part) in model.labels else list(map(label_name, part.split()))
        if set(names) <= set(model.labels):
            labels += names
        elif not (model.multi_label and names == ["none"]):
            raise InvalidInputError(
                f"{path}: row {row.number} has the unknown label {part.strip()[:40]!r}; "
                f"{model.id} knows {', '.join(model.labels)}"
            )
    if not model.multi_label and len(set(labels)) != 1:
        raise InvalidInputError(f"{path}: row {row.number} needs exactly one of {', '.join(model.labels)}")
    return tuple(labels)


def file_findings(scorer: Scorer, model: Description, examples: Sequence[Example]) -> Findings:
    """At the model's own thresholds."""
    if model.task == CLAIMS.name:
        yield from claim_findings(scorer, examples)
        return
    if model.task == RELEVANCE.name:
        answers = pair_answers(scorer, examples)
        yield measure("accuracy", mean, answers.groups, answers.selected == answers.truth)
        if 0 < answers.truth.sum() < len(examples):
            yield measure("AUC", auc, answers.groups, answers.truth, answers.probabilities)
    else:
        answers = label_answers(scorer, model.task, examples, model.labels)
        yield f1_figure("macro-F1", answers)
        yield measure("micro-F1", micro_f1, answers.groups, answers.truth, answers.selected)
    yield likeliest_calibration("calibration error", answers)
    if model.multi_label and len(answers.labels) > 1:
        yield overall_calibration("calibration error, all labels", answers)
    yield answers
