"""Label Studio's labelling interface, its tasks, and its JSON export."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from esgscore.documents import check_size, decode
from esgscore.errors import InvalidInputError
from esgscore.table_writer import staged
from esgscore_server.manifest import Description, describe
from esgscore_training.label_cells import QUERY_COLUMNS, SKIP, choices
from esgscore_training.labelling.project import Item

CONFIG = "label_studio.xml"


class Answer(NamedTuple):
    """One row or annotation, as it was written."""

    # Such as "row 7", for messages.
    place: str
    id: str
    query: str
    text: str
    label: str
    # Only Label Studio says these.
    person: str = ""
    origin: str = ""
    made_at: datetime | None = None


class _Value(BaseModel):
    choices: list[str] = []


class _Result(BaseModel):
    from_name: str = ""
    value: _Value = _Value()


class _Annotation(BaseModel):
    id: int | str = ""
    result: list[_Result] = []
    was_cancelled: bool = False
    completed_by: int | dict[str, Any] | None = None
    updated_at: datetime | None = None


class _Task(BaseModel):
    id: int | str | None = None
    data: dict[str, Any]
    annotations: list[_Annotation] = []


def config(model: Description) -> str:
    query = QUERY_COLUMNS.get(model.task)
    kind = "multiple" if model.multi_label and not query else "single"
    lines = [
        *([f'<Header value="${query}"/>'] if query else []),
        '<Text name="text" value="$text"/>',
        f'<Choices name="label" toName="text" choice="{kind}">',
        *(f'  <Choice value="{choice}"/>' for choice in choices(model)),
        "</Choices>",
    ]
    return "<View>\n" + "".join(f"  {line}\n" for line in lines) + "</View>\n"


def write_tasks(path: Path, items: Sequence[Item], model: Description, replace: bool) -> None:
    query = QUERY_COLUMNS.get(model.task)
    tasks = [
        {"data": {"item": item.id, **({query: item.query} if query else {}), "text": item.text, "source": item.source}}
        for item in items
    ]
    with staged(path, replace) as partial:
        partial.write_text(json.dumps(tasks, ensure_ascii=False, indent=1), encoding="utf-8")


def read_export(path: Path, model: Description) -> Iterator[Answer]:
    check_size(str(path), path.stat().st_size)
    try:
        tasks = TypeAdapter(list[_Task]).validate_json(decode(path.read_bytes()))
    except ValidationError as error:
        raise InvalidInputError(
            f"{path}: is no Label Studio export ({describe(error)}); export as JSON, not as JSON-MIN"
        ) from None
    for number, task in enumerate(tasks, 1):
        place = f"task {task.id or number}"
        item, query, text = (
            str(task.data.get(key) or "") for key in ("item", QUERY_COLUMNS.get(model.task, ""), "text")
        )
        if not task.annotations:
            yield Answer(place, item, query, text, "")
        for annotation in task.annotations:
            # An interface may have gained further questions, or have had its one question renamed.
            results = [result for result in annotation.result if result.from_name == "label"] or annotation.result
            label = SKIP if annotation.was_cancelled else ", ".join(c for r in results for c in r.value.choices)
            user = annotation.completed_by
            user = user.get("id", user.get("email")) if isinstance(user, dict) else user
            person = "" if user is None else f"Label Studio user {user}"
            origin = f"annotation {annotation.id} of {annotation.updated_at}" if annotation.updated_at else ""
            yield Answer(place, item, query, text, label, person, origin, annotation.updated_at)
