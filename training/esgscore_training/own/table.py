"""Makes a user's labelled table into a recipe and its data."""

import logging
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from esgscore.errors import InvalidInputError
from esgscore_server.tasks import TASKS
from esgscore_training.dataset import Dataset, load_dataset, merge_repeats
from esgscore_training.evaluation.own_file import Columns, labelled_examples, naming_row, read_rows
from esgscore_training.examples import Example, Source
from esgscore_training.label_cells import labels_in
from esgscore_training.own.model import OWN, OwnModel
from esgscore_training.own.split import dev_groups, rare_labels
from esgscore_training.recipe import Recipe

log = logging.getLogger(__name__)

# A small table is read more often, to about this many examples in all.
_EXAMPLES_SEEN, _LEAST_EPOCHS, _MOST_EPOCHS = 3000, 3, 10
# More than this, and the column holds free text.
_MOST_LABELS = 200


def table_dataset(path: Path, columns: Columns, model: OwnModel) -> tuple[Recipe, Dataset]:
    """It logs a warning for whatever would make the model or its scores mislead."""
    task, rows = TASKS[model.task], read_rows(path, columns, model.task)
    if not model.labels and not task.has_query:
        found: set[str] = set()
        for number, cells in rows:
            with naming_row(path, number):
                found.update(labels_in(cells[columns.label], task, model.selects_many))
        if not 0 < len(found) <= _MOST_LABELS:
            raise InvalidInputError(f"{path}: {columns.label} holds {len(found)} labels; name another --label-column")
        model = replace(model, labels=sorted(found))
    recipe = model.recipe(min(max(_EXAMPLES_SEEN // len(rows), _LEAST_EPOCHS), _MOST_EPOCHS))
    description = recipe.description()
    examples = labelled_examples(path, rows, columns, description)
    if blank := sum(not row.cells[columns.label] for row in rows):
        log.warning("Warning: %d rows have an empty label, read as none. Remove any that nobody has judged.", blank)
    if not columns.group:
        log.warning("Warning: rows of one document leak from training into dev, and flatter. Name a --group-column.")

    held_out = dev_groups(Counter(example.group for example in examples), recipe.schedule.seed)
    examples = sorted(examples, key=lambda example: (example.query, example.text, example.group, example.labels))
    examples = [replace(e, split="dev" if e.group in held_out else "train") for e in examples]
    if task.has_query or not description.multi_label:
        examples = _without_contradictions(examples)
    before = len(merge_repeats([example for example in examples if example.split == "train"]))
    source = Source(OWN, task.name, lambda _: examples, f"the table {path.name}", "its owner's")
    try:
        data = load_dataset(recipe, path, {OWN: source})
    except InvalidInputError:
        raise InvalidInputError(f"{path}: too few different texts for both training and dev; add rows") from None
    train, dev = data.train[OWN], data.dev[OWN]
    if leaked := before - len(merge_repeats(train)):
        log.warning(
            "Warning: leakage. Left out %d training rows that repeat a dev row, or twelve words of one.", leaked
        )
    if not any(example.labels for example in dev):
        raise InvalidInputError(f"{path}: no dev row has a label; add labelled rows, or try another --seed")
    log.info("%d training and %d dev rows; labels: %s", len(train), len(dev), ", ".join(description.labels))
    for warning in rare_labels(train, dev, description):
        log.warning("Warning: %s", warning)
    return recipe, data


def _without_contradictions(examples: list[Example]) -> list[Example]:
    answers = defaultdict(set)
    for example in examples:
        answers[example.query, example.text].add(example.labels)
    kept = [example for example in examples if len(answers[example.query, example.text]) == 1]
    if dropped := len(examples) - len(kept):
        log.warning("Warning: left out %d rows that give the same text different labels.", dropped)
    return kept
