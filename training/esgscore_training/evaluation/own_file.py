"""Scores a model on a user's labelled table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from esgscore.errors import InvalidInputError
from esgscore.table_reader import Row, folded, read_table
from esgscore_server.manifest import Description
from esgscore_server.scorer import Scorer
from esgscore_server.tasks import CLAIMS, RELEVANCE
from esgscore_training.evaluation.cases import Findings
from esgscore_training.evaluation.claims import claim_findings
from esgscore_training.evaluation.labels import f1_figure, label_answers, likeliest_calibration, overall_calibration
from esgscore_training.evaluation.relevance import pair_answers
from esgscore_training.examples import Example
from esgscore_training.label_cells import QUERY_COLUMNS, parse_labels
from esgscore_training.measures import auc, mean, measure, micro_f1


class Columns(NamedTuple):
    text: str = "text"
    label: str = "label"
    group: str | None = None


def read_rows(path: Path, columns: Columns, task: str) -> list[Row]:
    needed = [name for name in (columns.text, columns.group, QUERY_COLUMNS.get(task)) if name]
    rows = read_table(path, [*needed, columns.label])
    for row in rows:
        if empty := [name for name in needed if not row.cells[name]]:
            raise InvalidInputError(f"{path}: row {row.number} has no {empty[0]}")
    return rows


def read_labelled(path: Path, columns: Columns, model: Description) -> list[Example]:
    return labelled_examples(path, read_rows(path, columns, model.task), columns, model)


def labelled_examples(path: Path, rows: Sequence[Row], columns: Columns, model: Description) -> list[Example]:
    query, examples = QUERY_COLUMNS.get(model.task), []
    for number, cells in rows:
        text, asked = cells[columns.text], cells[query] if query else ""
        # Without a group column, rows of one claim or of one text stay together.
        key = folded(cells[columns.group] if columns.group else asked if model.task == CLAIMS.name else text)
        with naming_row(path, number):
            examples.append(Example(text, parse_labels(cells[columns.label], model), "test", key, asked))
    return examples


@contextmanager
def naming_row(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: row {number} {error}") from None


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
