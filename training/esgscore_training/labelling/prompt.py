"""Asks for labels at the terminal. Each is stored as it is given."""

import re
from collections.abc import Sequence

import click

from esgscore.errors import InvalidInputError
from esgscore_training.label_cells import QUERY_COLUMNS, SKIP, choices
from esgscore_training.labelling.exchange import read_answer
from esgscore_training.labelling.judgements import Judgement, record, timestamp
from esgscore_training.labelling.project import Item, Project

_BACK, _QUIT = "/back", "/quit"


def ask_for_labels(project: Project, items: Sequence[Item], person: str) -> None:
    model, at = project.model, 0
    numbered = {str(number): choice for number, choice in enumerate(choices(model), 1)}
    if any(choice.isdecimal() for choice in numbered.values()):
        menu, numbered = "  ".join(numbered.values()), {}
    else:
        menu = "  ".join(f"{number} {choice}" for number, choice in numbered.items())
    while at < len(items):
        item = items[at]
        click.echo(f"\n{at + 1} of {len(items)}, from {_plain(item.source)}")
        if item.query:
            click.echo(f"{QUERY_COLUMNS[model.task]}: {_plain(item.query)}")
        click.secho(_plain(item.text), bold=True)
        try:
            typed = click.prompt(f"{menu}  ({SKIP}, {_BACK}, {_QUIT})").strip()
        except click.Abort:
            return
        if typed == _QUIT:
            return
        if typed == _BACK:
            at = max(0, at - 1)
            continue
        if re.fullmatch(r"[\d\s,]+", typed):
            typed = ",".join(numbered.get(number, number) for number in re.findall(r"\d+", typed))
        try:
            labels = read_answer(typed, model)
        except InvalidInputError as error:
            click.echo(f"That answer {error}", err=True)
        else:
            now = timestamp()
            record(project, [Judgement(item.id, labels, person, f"the prompt at {now}", now)])
            at += 1


def _plain(text: str) -> str:
    """A document's control characters must not drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
