"""A labelling project's folder and database. docs/labelling.md describes the format, which later releases must open."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from esgscore.errors import InvalidInputError
from esgscore_server.manifest import Description, Record, describe
from esgscore_training.active.plan import Plan
from esgscore_training.examples import Example
from esgscore_training.splits import text_hash

FORMAT_VERSION = 1
DATABASE, RUN, FIRST_WEIGHTS = "project.sqlite", "run", "first.safetensors"

_SCHEMA = f"""
CREATE TABLE settings (json TEXT NOT NULL);
CREATE TABLE passages (
    key TEXT NOT NULL UNIQUE, query TEXT NOT NULL, text TEXT NOT NULL, source TEXT NOT NULL, grouping TEXT NOT NULL,
    dev INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE items (
    id TEXT PRIMARY KEY, query TEXT NOT NULL, text TEXT NOT NULL, source TEXT NOT NULL, role TEXT NOT NULL,
    proposed INTEGER NOT NULL
);
CREATE TABLE judgements (
    item TEXT NOT NULL REFERENCES items, labels TEXT NOT NULL, person TEXT NOT NULL, origin TEXT NOT NULL,
    made_at TEXT NOT NULL, final INTEGER NOT NULL
);
CREATE TABLE rounds (number INTEGER PRIMARY KEY, learned TEXT NOT NULL, dev TEXT NOT NULL, answers TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
"""

Labels = tuple[str, ...]


class Settings(Record):
    model: Description
    plan: Plan
    # Left as JSON, since reading a recipe imports torch.
    recipe: dict[str, Any]
    # Those that the first weights have never met.
    new_labels: list[str]
    # Themes or claims, each of which pairs with every passage.
    queries: list[str]


class Item(NamedTuple):
    """A text or pair that has been singled out for a label."""

    id: str
    query: str
    text: str
    source: str
    # "pool" and "imported" train the model; "dev" measures it.
    role: Literal["pool", "imported", "dev"]
    proposed: bool = False

    def example(self, labels: Labels = ()) -> Example:
        return Example(self.text, labels, "dev" if self.role == "dev" else "train", self.text, self.query)


class Round(NamedTuple):
    number: int
    # By item: the labels that it learned from, those that calibrated it, and its answer for every dev item.
    learned: dict[str, Labels]
    dev: dict[str, Labels]
    answers: dict[str, Labels]


def item_id(query: str, text: str) -> str:
    """It starts with letters and a hyphen, so no spreadsheet takes it for a number or a date."""
    return f"id-{text_hash(f'{text_hash(query)} {text}')}"


class Project:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self.database = folder, database
        self.settings = Settings.model_validate_json(database.execute("SELECT json FROM settings").fetchone()[0])
        self.model = self.settings.model

    def items(self) -> dict[str, Item]:
        return {row[0]: Item(*row) for row in self.database.execute("SELECT * FROM items ORDER BY rowid")}

    def put_items(self, items: Iterable[Item]) -> None:
        self.database.executemany(
            "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET proposed = excluded.proposed", items
        )

    def rounds(self) -> list[Round]:
        return [
            Round(number, *({item: tuple(labels) for item, labels in json.loads(part).items()} for part in parts))
            for number, *parts in self.database.execute("SELECT * FROM rounds ORDER BY number")
        ]

    def put_round(self, done: Round) -> None:
        with self.database:
            self.database.execute("REPLACE INTO rounds VALUES (?, ?, ?, ?)", (done.number, *map(json.dumps, done[1:])))


def create_database(folder: Path) -> sqlite3.Connection:
    database = sqlite3.connect(folder / DATABASE)
    database.executescript(_SCHEMA)
    return database


@contextmanager
def open_project(folder: Path) -> Iterator[Project]:
    if not (path := folder / DATABASE).is_file():
        raise InvalidInputError(f"{folder} is no labelling project; start one with `esgscore label init`")
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise InvalidInputError(
                    f"{folder} has format version {version}, and this esgscore reads {FORMAT_VERSION}; upgrade esgscore"
                )
            try:
                project = Project(folder, database)
            except ValidationError as error:
                raise sqlite3.DataError(describe(error)) from None
            yield project
    except sqlite3.Error as error:
        raise InvalidInputError(f"cannot use {path} ({error}); if it is damaged, restore it from a copy") from None
