"""Checks that need no server, so the client makes them on a whole job before it sends any of it."""

import re
from collections.abc import Sequence

from esgscore.errors import InvalidInputError

# Passages taken from a stored corpus per theme or claim, unless top_k says otherwise.
CORPUS_MATCHES = 10

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def check_texts(texts: Sequence[str], place: str) -> None:
    """`place` names an item, with {} for its index: "texts[{}]"."""
    if not texts:
        raise InvalidInputError(f"{place.rpartition('[')[0]} is empty; give at least one")
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InvalidInputError(f"{place.format(index)} is a {type(text).__name__}; give a string")
        if not any(character.isprintable() and character != " " for character in text.strip()):
            raise InvalidInputError(f"{place.format(index)} is blank; leave it out or give it text")
        if not text.isascii() and _SURROGATE.search(text):
            raise InvalidInputError(f"{place.format(index)} is not valid Unicode; decode its source again")


def check_top_k(top_k: int) -> None:
    if top_k < 0:
        raise InvalidInputError(f"top_k is {top_k}; give a positive number, or 0 for all")
