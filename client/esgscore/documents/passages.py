"""Turns any format's blocks into passages."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from esgscore.documents.leads import Leads
from esgscore.documents.model import Block, Heading, Paragraph, Passage, Table
from esgscore.documents.tables import table_passages
from esgscore.documents.wording import (
    CONTENTS_TITLE,
    NAME_CHARACTERS,
    PAGE_NUMBER,
    TABLE_CAPTION,
    count_words,
    has_words,
    is_contents_entry,
)

_CLAIM_WORDS = 6
_ENDS_IN_PAGE = re.compile(rf"\b{PAGE_NUMBER}$")


class HeadingPath:
    def __init__(self) -> None:
        self._open: list[Heading] = []
        self.titles: tuple[str, ...] = ()

    def enter(self, heading: Heading) -> None:
        self._open = [*(above for above in self._open if above.level < heading.level), heading]
        self.titles = tuple(above.text for above in self._open)


def to_passages(blocks: Iterable[Block]) -> list[Passage]:
    passages: list[Passage] = []
    path, leads = HeadingPath(), Leads(())
    kept = list(_captioned(list(_without_contents(blocks))))
    for block, following in zip(kept, [*kept[1:], None], strict=False):
        if isinstance(block, Heading):
            path.enter(block)
            heads_nothing = following is None or (isinstance(following, Heading) and following.level <= block.level)
            # Such as a claim in large type.
            if heads_nothing and count_words(block.text) >= _CLAIM_WORDS:
                passages.append(Leads(path.titles[:-1]).passage(Paragraph(block.text, pages=block.pages)))
            leads = Leads(path.titles)
        elif isinstance(block, Table):
            passages += table_passages(block, path.titles, leads.telling_lead_in)
            leads = Leads(path.titles)
        elif has_words(block.text):
            passages.append(leads.passage(block))
    # A slide or a one-line note can be all headings.
    return passages or [
        Leads(()).passage(Paragraph(block.text, pages=block.pages))
        for block in kept
        if isinstance(block, Heading) and has_words(block.text)
    ]


def _without_contents(blocks: Iterable[Block]) -> Iterator[Block]:
    in_contents = False
    for block in blocks:
        if isinstance(block, Table):
            lines = [row.cells[-1].text for row in block.rows if row.cells]
            in_contents &= 2 * sum(bool(_ENDS_IN_PAGE.search(line[-8:])) for line in lines) > len(lines)
        elif CONTENTS_TITLE.fullmatch(block.text.rstrip(": ")):
            in_contents = True
        elif is_contents_entry(block.text):
            continue
        else:
            is_entry = isinstance(block, Paragraph) and len(block.text) <= NAME_CHARACTERS
            in_contents &= is_entry and bool(_ENDS_IN_PAGE.search(block.text))
        if not in_contents:
            yield block


def _captioned(blocks: list[Block]) -> Iterator[Block]:
    """Moves "Table 3: ..." into the table below it, or failing that the one above."""
    taken = set()
    for step in (-1, 1):
        for index, table in enumerate(blocks):
            near = index + step
            if isinstance(table, Table) and not table.caption and 0 <= near < len(blocks) and near not in taken:
                other = blocks[near]
                if not isinstance(other, Table) and _is_caption(other.text):
                    blocks[index] = replace(table, caption=other.text)
                    taken.add(near)
    return (block for index, block in enumerate(blocks) if index not in taken)


def _is_caption(text: str) -> bool:
    # "Table 2 shows..." is prose.
    is_prose = re.match(r"\S+ [\d.]+ [a-z]", text) is not None
    return bool(TABLE_CAPTION.match(text)) and len(text) <= 2 * NAME_CHARACTERS and not is_prose
