"""French and Spanish plans, paragraph by paragraph beside their machine translations into English."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import NamedTuple

from esgscore.documents import Passage
from esgscore_training.sources import ndc

LANGUAGES = ("fr", "es")


class Twin(NamedTuple):
    country: str
    language: str
    original: str
    english: Passage


@cache
def twins(folder: Path) -> list[Twin]:
    by_name = {page.name: page for page in ndc.pages(folder)}
    found = {}
    for page in by_name.values():
        translation = by_name.get(page.name.replace(f"-{page.language.upper()}.", "-EN_TR."))
        if page.language in LANGUAGES and translation:
            for original, english in aligned(page.paragraphs, translation.paragraphs):
                found[original.text] = Twin(page.country, page.language, original.text, english)
    return list(found.values())


def aligned(left: Sequence[Passage], right: Sequence[Passage]) -> Iterator[tuple[Passage, Passage]]:
    """Anchored on paragraphs with the same digits, so that no model under test has a say in it.

    Between two anchors, paragraphs are paired only if both sides have as many, and their lengths agree.
    """
    marks = [["".join(filter(str.isdigit, paragraph.text)) or object() for paragraph in side] for side in (left, right)]
    for _, start, end, right_start, right_end in SequenceMatcher(None, marks[0], marks[1], False).get_opcodes():
        if end - start == right_end - right_start:
            for one, other in zip(left[start:end], right[right_start:right_end], strict=True):
                if 2 / 3 <= len(one.text) / len(other.text) <= 3 / 2:
                    yield one, other
