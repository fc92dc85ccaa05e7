"""Reads HTML in two ways: as blocks for scoring, and cell by cell for training."""

from dataclasses import dataclass, field
from typing import Self

import lxml.etree

from esgscore.documents.model import MAX_SPAN, Block, Cell, Heading, Paragraph, Passage, Row, Table
from esgscore.documents.passages import HeadingPath
from esgscore.documents.text import typed_paragraph
from esgscore.documents.wording import NAME_CHARACTERS, raised_text, tidy

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_HIDDEN = frozenset({"head", "title", "script", "style", "template", "noscript", "svg"})
_BLOCKS = {
    *_HEADINGS, "address", "article", "aside", "blockquote", "body", "caption", "dd", "details", "div", "dl",
    "dt", "figcaption", "figure", "footer", "form", "header", "hr", "li", "main", "nav", "ol", "p", "pre",
    "section", "summary", "table", "td", "th", "tr", "ul",
}  # fmt: skip
_ROW_NAME_BLOCKS = 12
# Deeper tables are read as running text.
_TABLE_DEPTH = 8


def html_blocks(html: str) -> list[Block]:
    return _BlockCollector().parse(html).blocks


def html_paragraphs(html: str) -> list[Passage]:
    """Each run of text between block tags, untouched: training labels are stored by the hash of these texts."""
    paragraphs, path = [], HeadingPath()
    for level, parts, row_name in _RunCollector().parse(html).runs:
        if text := tidy("".join(parts)):
            if level:
                path.enter(Heading(text, level))
            else:
                paragraphs.append(Passage(text, path.titles, row_name))
    return paragraphs


class _Collector:
    """A parser target sees the text after a stray </html> and in deep nesting, both of which a tree loses."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        # For each open element, whether it or an ancestor is hidden.
        self._hidden = [False]

    def parse(self, html: str) -> Self:
        parser = lxml.etree.HTMLParser(target=self, huge_tree=True)
        parser.feed(html or " ")
        parser.close()
        return self

    def hides(self, tag: str, attributes: dict[str, str]) -> bool:
        return tag in _HIDDEN

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._hidden.append(self._hidden[-1] or self.hides(tag, attributes))
        if tag == "br":
            self.data(" ")

    def end(self, tag: str) -> None:
        self._hidden.pop()

    def data(self, text: str) -> None:
        if not self._hidden[-1]:
            self._parts.append(text)

    def close(self) -> None:
        """lxml calls this at the end."""


@dataclass
class _NamedRow:
    first_run: int
    # None until its first cell ends.
    name: str | None = None


class _RunCollector(_Collector):
    def __init__(self) -> None:
        super().__init__()
        # Each run's heading level or 0, its text, and its row's name.
        self.runs = [(0, self._parts, "")]
        self._rows = [_NamedRow(0, "")]

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        super().start(tag, attributes)
        if tag == "tr":
            self._rows.append(_NamedRow(len(self.runs)))
        if tag in _BLOCKS:
            self._open_run(_HEADINGS.get(tag, 0))

    def end(self, tag: str) -> None:
        super().end(tag)
        if tag == "tr":
            self._rows.pop()
        elif tag in ("td", "th") and (row := self._rows[-1]).name is None:
            cell = self.runs[row.first_run : row.first_run + _ROW_NAME_BLOCKS]
            name = tidy(" ".join("".join(parts) for _, parts, _ in cell))
            row.name = name if len(name) <= NAME_CHARACTERS else ""
        if tag in _BLOCKS:
            self._open_run(0)

    def _open_run(self, level: int) -> None:
        self._parts = []
        self.runs.append((level, self._parts, self._rows[-1].name or ""))


@dataclass
class _OpenTable:
    table: Table = field(default_factory=lambda: Table([]))
    # Its content in source order, in case it only lays out a page.
    blocks: list[Block] = field(default_factory=list)
    cell: Cell | None = None
    in_head: bool = False
    # For a column, the last row that a cell from above fills.
    filled_until: dict[int, int] = field(default_factory=dict)

    def open_row(self) -> None:
        self.table.rows.append(Row([], is_header=True))

    def open_cell(self, tag: str, attributes: dict[str, str]) -> None:
        if not self.table.rows:
            self.open_row()
        row, number = self.table.rows[-1], len(self.table.rows)
        column = row.cells[-1].column + row.cells[-1].width if row.cells else 0
        while self.filled_until.get(column, 0) >= number:
            column += 1
        self.cell = Cell([], column, _span(attributes, "colspan"))
        row.cells.append(self.cell)
        row.is_header &= tag == "th" or self.in_head
        last_row = number + _span(attributes, "rowspan") - 1
        self.filled_until |= dict.fromkeys(range(column, min(column + self.cell.width, MAX_SPAN)), last_row)

    def add(self, block: Block) -> None:
        self.blocks.append(block)
        if self.cell and isinstance(block, Paragraph):
            self.cell.paragraphs.append(block)

    def finish(self) -> list[Block]:
        in_cells = sum(len(cell.paragraphs) for row in self.table.rows for cell in row.cells)
        if in_cells == len(self.blocks):
            return [self.table]
        return [Paragraph(self.table.caption), *self.blocks] if self.table.caption else self.blocks


def _span(attributes: dict[str, str], name: str) -> int:
    value = attributes.get(name, "").strip()[:4]
    return min(max(int(value), 1), MAX_SPAN) if value.isdecimal() else 1


class _BlockCollector(_Collector):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self._tables: list[_OpenTable] = []
        self._table_depth = self._item_depth = self._heading_level = 0
        self._in_caption = self._in_page_link = self._has_unlinked_text = False
        self._raised_from: int | None = None

    def hides(self, tag: str, attributes: dict[str, str]) -> bool:
        is_menu = tag in ("nav", "select") or attributes.get("role") in ("navigation", "doc-toc")
        return super().hides(tag, attributes) or is_menu or tag in ("del", "s")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        super().start(tag, attributes)
        if tag in _BLOCKS:
            self._end_block()
        self._item_depth += tag == "li"
        self._heading_level = _HEADINGS.get(tag, self._heading_level)
        if tag == "a":
            self._in_page_link = attributes.get("href", "").startswith("#")
        elif tag == "sup":
            self._raised_from = len(self._parts)
        elif tag == "table":
            self._table_depth += 1
            if self._table_depth <= _TABLE_DEPTH:
                self._tables.append(_OpenTable())
        elif table := self._open_table():
            self._in_caption |= tag == "caption"
            table.in_head |= tag == "thead"
            if tag == "tr":
                table.open_row()
            elif tag in ("td", "th"):
                table.open_cell(tag, attributes)

    def end(self, tag: str) -> None:
        super().end(tag)
        if tag in _BLOCKS:
            self._end_block()
        self._item_depth -= tag == "li"
        self._in_caption &= tag != "caption"
        self._in_page_link &= tag != "a"
        if tag in _HEADINGS:
            self._heading_level = 0
        elif tag == "sup" and (first := self._raised_from):
            self._parts[first:] = [raised_text(self._parts[first - 1], "".join(self._parts[first:]))]
            self._raised_from = None
        elif tag == "thead" and (table := self._open_table()):
            table.in_head = False
        elif tag == "table":
            if self._open_table():
                for block in self._tables.pop().finish():
                    self._add(block)
            self._table_depth -= 1

    def data(self, text: str) -> None:
        super().data(text)
        self._has_unlinked_text |= not self._in_page_link and not text.isspace()

    def close(self) -> None:
        self._end_block()

    def _open_table(self) -> _OpenTable | None:
        return self._tables[-1] if 0 < self._table_depth <= _TABLE_DEPTH else None

    def _end_block(self) -> None:
        text = tidy("".join(self._parts))
        # A line that is only a link within the page belongs to a table of contents.
        if text and (self._has_unlinked_text or self._heading_level or len(text) > NAME_CHARACTERS):
            if self._in_caption and (table := self._open_table()):
                table.table.caption = tidy(f"{table.table.caption} {text}")
            elif self._heading_level:
                self._add(Heading(text, self._heading_level))
            else:
                self._add(typed_paragraph(text, self._item_depth))
        self._parts, self._has_unlinked_text, self._raised_from = [], False, None

    def _add(self, block: Block) -> None:
        if self._tables:
            self._tables[-1].add(block)
        else:
            self.blocks.append(block)
