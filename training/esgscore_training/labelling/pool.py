"""The unlabelled texts. Pairs are never listed, so a million of them cost only their passages and themes."""

import math
import random
import sqlite3
from collections.abc import Container, Iterator
from itertools import islice

from esgscore.analysis.inputs import Reader
from esgscore.errors import InvalidInputError
from esgscore.table_reader import folded
from esgscore_training.labelling.project import Item, Project, item_id
from esgscore_training.own.split import dev_groups
from esgscore_training.splits import LeakGuard

# With fewer files than this, whole files held out would be too few to stand for the rest.
_LEAST_FILES = 10
# Two towers read a passage once, whatever the number of its themes.
_THEMES_A_PASSAGE = 25


def fill_pool(
    database: sqlite3.Connection, reader: Reader, query_column: str | None, group_column: str | None, seed: int
) -> None:
    """Stores each distinct passage once, and marks the groups that only dev items may come from."""

    def rows() -> Iterator[tuple[str, ...]]:
        for source in reader:
            for passage, columns in source.items:
                cells = {folded(name): cell for name, cell in columns.items()}
                if lacking := [name for name in (query_column, group_column) if name and not cells.get(folded(name))]:
                    remedy = "--query or --queries" if lacking[0] == query_column else "another --group-column"
                    raise InvalidInputError(
                        f"a text in {source.name} has no {lacking[0]}; fill it in, or give {remedy}"
                    )
                query, text = cells[query_column] if query_column else "", passage.scored_text
                place = f"{source.name}, page {passage.page}" if passage.page else source.name
                group = folded(cells[folded(group_column)]) if group_column else source.name
                yield item_id(query, text), query, text, place, group

    database.executemany("INSERT OR IGNORE INTO passages VALUES (?, ?, ?, ?, ?, 0)", rows())
    sizes = "SELECT grouping, count(*) FROM passages GROUP BY grouping"
    if not group_column and len(database.execute(sizes).fetchall()) < _LEAST_FILES:
        database.create_function("text_id", 1, lambda text: item_id("", text))
        database.execute("UPDATE passages SET grouping = text_id(text)")
    if len(groups := dict(database.execute(sizes))) < 2 and not group_column:
        raise InvalidInputError("the inputs hold fewer than two different texts; name more")
    database.create_function("is_dev", 1, dev_groups(groups, seed).__contains__)
    database.execute("UPDATE passages SET dev = 1 WHERE is_dev(grouping)")


def pool_size(project: Project) -> int:
    """The texts or pairs that may train the model."""
    passages: int = project.database.execute("SELECT count(*) FROM passages WHERE NOT dev").fetchone()[0]
    return passages * max(1, len(project.settings.queries))


def draw(project: Project, size: int, dev: bool, taken: Container[str], guard: LeakGuard, seed: str) -> list[Item]:
    """A random sample that costs the model about `size` texts to read."""
    chance, queries = random.Random(seed), project.settings.queries
    rows = [row for (row,) in project.database.execute("SELECT rowid FROM passages WHERE dev = ?", [dev])]
    chance.shuffle(rows)
    each = min(len(queries), _THEMES_A_PASSAGE) if queries and project.model.reads == "towers" else 1
    size *= each
    each = max(each, math.ceil(size / max(1, len(rows))))

    def items() -> Iterator[Item]:
        for row in rows:
            [(own, text, source)] = project.database.execute(
                "SELECT query, text, source FROM passages WHERE rowid = ?", [row]
            )
            if not guard.leaks(text):
                asked = chance.sample(queries, len(queries)) or [own]
                pairs = (Item(item_id(query, text), query, text, source, "dev" if dev else "pool") for query in asked)
                yield from islice((item for item in pairs if item.id not in taken), each)

    return list(islice(items(), size))
