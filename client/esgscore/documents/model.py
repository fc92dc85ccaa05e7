"""What callers receive, and the blocks that every format is reduced to on the way."""

from dataclasses import dataclass, field
from typing import NamedTuple


class PageStart(NamedTuple):
    """From `offset` on, a text is on this page."""

    offset: int
    page: int
    printed_page: str


@dataclass(frozen=True)
class Passage:
    text: str
    headings: tuple[str, ...] = ()
    # In a table, the first cell of its row.
    row_name: str = ""
    # What to read before a text that cannot stand alone, such as a bullet.
    context: str = ""
    # The PDF's page, from 1; 0 where there are no pages.
    page: int = 0
    # Empty unless it differs from `page`.
    printed_page: str = ""
    # A table row's numbers with their caption and headers. It is never split.
    numeric: bool = False
    later_pages: tuple[PageStart, ...] = field(default=(), repr=False)

    @property
    def scored_text(self) -> str:
        return f"{self.context}: {self.text}" if self.context else self.text


@dataclass(frozen=True)
class Document:
    paragraphs: list[Passage]
    # Pages that hold a picture from which no text could be read.
    unread_pages: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Heading:
    text: str
    # A heading closes those of its own level and of higher numbers.
    level: int
    pages: tuple[PageStart, ...] = ()


@dataclass(frozen=True)
class Paragraph:
    text: str
    # 0 for prose, 1 for a bullet, 2 for a bullet's bullet.
    bullet_depth: int = 0
    pages: tuple[PageStart, ...] = ()


@dataclass
class Cell:
    paragraphs: list[Paragraph]
    column: int
    width: int = 1

    @property
    def text(self) -> str:
        return " ".join(paragraph.text for paragraph in self.paragraphs)


@dataclass
class Row:
    # A cell merged into the one above it is left out.
    cells: list[Cell]
    is_header: bool = False


@dataclass
class Table:
    rows: list[Row]
    caption: str = ""


Block = Heading | Paragraph | Table

# Spans are cut here, so that a few bytes cannot ask for a huge grid.
MAX_SPAN = 64
