"""The files that people label: writing batches, reading them back, and exporting the labels."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from esgscore.errors import InvalidInputError
from esgscore.table_reader import folded, read_table
from esgscore.table_writer import write_table
from esgscore_server.manifest import Description
from esgscore_training.examples import label_name
from esgscore_training.label_cells import QUERY_COLUMNS, SKIP, choices, parse_labels, written_labels
from esgscore_training.labelling import label_studio
from esgscore_training.labelling.judgements import Judgement, history, outcome, record, timestamp
from esgscore_training.labelling.label_studio import Answer
from esgscore_training.labelling.project import Item, Labels, Project, item_id

LABEL_STUDIO = ".json"
_PROBLEMS_SHOWN = 10


def write_batch(path: Path, items: Sequence[Item], model: Description, replace: bool) -> None:
    """The model's own guesses are left out, since people tend to accept what they are shown."""
    if path.suffix.lower() == LABEL_STUDIO:
        label_studio.write_tasks(path, items, model, replace)
    else:
        offered = ", ".join([*choices(model), SKIP])
        _write(path, model, ["choose_from"], ((item, "", offered) for item in items), replace)


def export_labels(project: Project, path: Path, which: str, replace: bool) -> int:
    items, model, judgements = project.items(), project.model, history(project)
    settled, disputed, _ = outcome(judgements)

    def written(labels: Labels | None) -> str:
        return SKIP if labels is None else written_labels(labels, model)

    rows: list[tuple[Item, *tuple[str, ...]]]
    if which == "settled":
        columns, rows = ["role"], [(items[item], written(labels), items[item].role) for item, labels in settled.items()]
    elif which == "disputed":
        opinions = {i: "; ".join(f"{who}: {written(said)}" for who, said in by.items()) for i, by in disputed.items()}
        columns, rows = ["opinions"], [(items[item], "", said) for item, said in opinions.items()]
    else:
        columns = ["by", "origin", "made_at", "final"]
        rows = [(items[j.item], written(j.labels), j.person, j.origin, j.made_at, str(j.final)) for j in judgements]
    _write(path, model, columns, rows, replace)
    return len(rows)


def _write(
    path: Path, model: Description, more: list[str], rows: Iterable[tuple[Item, *tuple[str, ...]]], replace: bool
) -> None:
    query = [QUERY_COLUMNS[model.task]] if model.task in QUERY_COLUMNS else []
    columns = dict.fromkeys(["id", *query, "text", "label", *more, "source"], str)
    cells = ([item.id, *[item.query] * len(query), item.text, *rest, item.source] for item, *rest in rows)
    write_table(path, columns, cells, replace)


def import_labels(project: Project, path: Path, by: str | None, final: bool) -> Counter[str]:
    """Takes the whole file or, if any row is wrong, none of it."""
    model, items, now, origin = project.model, project.items(), timestamp(), str(path.resolve())
    is_export = path.suffix.lower() == LABEL_STUDIO
    answers = list(label_studio.read_export(path, model) if is_export else _read_rows(path, model))
    judgements, new_items, problems = [], {}, []
    firsts: dict[tuple[str, ...], tuple[str, Labels | None]] = {}
    for answer in (answer for answer in answers if answer.label):
        try:
            item = _item_of(answer, items, model, path.name)
            labels = read_answer(answer.label, model)
            made_at = timestamp(answer.made_at) if answer.made_at and not final else now
            person = answer.person or by or origin
            place, first = firsts.setdefault((item.id, made_at, "" if final else person), (answer.place, labels))
            if first != labels:
                raise InvalidInputError(f"labels the text of {place} differently")
        except InvalidInputError as error:
            problems.append(f"{path}: {answer.place} {error}")
        else:
            judgements.append(Judgement(item.id, labels, person, answer.origin or origin, made_at, final))
            if item.id not in items:
                new_items[item.id] = item
    if problems:
        shown = "\n".join(problems[:_PROBLEMS_SHOWN])
        raise InvalidInputError(f"{shown}\nNothing was taken from {path}: correct {len(problems)} and import it again")
    if not judgements:
        raise InvalidInputError(f"{path} holds no label; check that it was saved, or exported, after labelling")
    counts = record(project, judgements, new_items.values())
    return counts + Counter({"not from a batch": len(new_items), "left blank": len(answers) - len(judgements)})


def read_answer(cell: str, model: Description) -> Labels | None:
    return None if label_name(cell) == SKIP else parse_labels(cell, model)


def _read_rows(path: Path, model: Description) -> Iterator[Answer]:
    query = QUERY_COLUMNS.get(model.task)
    for number, cells in read_table(path, [*filter(None, [query]), "text", "label"]):
        given = next((folded(cell) for name, cell in cells.items() if folded(name) == "id"), "")
        # A table from elsewhere may have ids of its own.
        item = given if given.startswith("id-") else ""
        yield Answer(f"row {number}", item, cells[query] if query else "", cells["text"], cells["label"])


def _item_of(answer: Answer, items: Mapping[str, Item], model: Description, source: str) -> Item:
    """By its id, which outlasts a text that was edited or saved in the wrong encoding; else by its text."""
    by_text = item_id(answer.query, answer.text)
    if answer.id and by_text in items and by_text != answer.id:
        raise InvalidInputError("has another row's text for its id; if one column was sorted alone, undo that")
    if answer.id and answer.id not in items:
        raise InvalidInputError("has an id that this project never gave out; to add the text, clear its id")
    if not answer.id and not (answer.text and (answer.query or model.task not in QUERY_COLUMNS)):
        raise InvalidInputError(f"has a label but no {QUERY_COLUMNS[model.task] if answer.text else 'text'}")
    return items.get(answer.id or by_text) or Item(by_text, answer.query, answer.text, source, "imported")
