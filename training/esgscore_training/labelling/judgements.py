"""Every label that anyone gave, kept for good, and what they come to."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from esgscore_training.labelling.project import Item, Labels, Project


class Judgement(NamedTuple):
    item: str
    # None: skipped.
    labels: Labels | None
    person: str
    # The file, or Label Studio's annotation.
    origin: str
    made_at: str
    # It overrules all earlier ones.
    final: bool = False


class Outcome(NamedTuple):
    """Each by item."""

    settled: dict[str, Labels]
    # Then by person.
    disputed: dict[str, dict[str, Labels]]
    skipped: set[str]

    def pending(self, items: Iterable[Item]) -> list[Item]:
        return [item for item in items if item.proposed and not any(item.id in answered for answered in self)]


def timestamp(moment: datetime | None = None) -> str:
    """In a form that sorts."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def history(project: Project) -> list[Judgement]:
    rows = project.database.execute("SELECT * FROM judgements ORDER BY made_at, rowid")
    return [
        Judgement(item, None if labels == "null" else tuple(json.loads(labels)), person, origin, made_at, bool(final))
        for item, labels, person, origin, made_at, final in rows
    ]


def outcome(judgements: Iterable[Judgement]) -> Outcome:
    """Each person's latest word counts. Where people differ, the item waits for a final judgement."""
    votes: dict[str, dict[str, Labels | None]] = defaultdict(dict)
    for judgement in judgements:
        if judgement.final:
            votes[judgement.item].clear()
        votes[judgement.item][judgement.person] = judgement.labels
    result = Outcome({}, {}, set())
    for item, by_person in votes.items():
        given = {person: labels for person, labels in by_person.items() if labels is not None}
        if len(set(given.values())) > 1:
            result.disputed[item] = given
        elif given:
            result.settled[item] = next(iter(given.values()))
        else:
            result.skipped.add(item)
    return result


def record(project: Project, judgements: Sequence[Judgement], new_items: Iterable[Item] = ()) -> Counter[str]:
    """Stores all or none, and counts what became of their items.

    What a file said the last time is passed over, so an old file never undoes a later correction.
    """
    with project.database as database:
        database.execute("BEGIN IMMEDIATE")
        earlier = history(project)
        said, before = {(j.item, j.person, j.origin): j for j in earlier}, outcome(earlier)

        def is_news(judgement: Judgement) -> bool:
            last = said.get((judgement.item, judgement.person, judgement.origin))
            if last is None or last.labels != judgement.labels:
                return True
            return judgement.final and (not last.final or judgement.item in before.disputed)

        fresh = filter(is_news, judgements)
        project.put_items(new_items)
        database.executemany(
            "INSERT INTO judgements VALUES (?, ?, ?, ?, ?, ?)", [(j.item, json.dumps(j.labels), *j[2:]) for j in fresh]
        )
        after = outcome(history(project))

    def fate(item: str) -> str:
        if item not in after.settled:
            return "disputed" if item in after.disputed else "skipped"
        if item not in before.settled:
            return "settled" if item in before.disputed else "new"
        return "unchanged" if before.settled[item] == after.settled[item] else "corrected"

    return Counter(map(fate, dict.fromkeys(judgement.item for judgement in judgements)))
