"""Gives paragraphs their roles, and joins those that a column or a page cut."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from esgscore.documents.model import Block, Cell, Heading, PageStart, Paragraph, Row, Table
from esgscore.documents.pdf.grids import Grid, find_grids
from esgscore.documents.pdf.order import reading_order
from esgscore.documents.pdf.paragraphs import page_paragraphs, runs_on, usual_pitch
from esgscore.documents.pdf.shapes import Page, TextBox, same_size
from esgscore.documents.wording import (
    BULLET,
    LineJoiner,
    could_be_title,
    count_words,
    is_caption,
    is_finished,
    is_number,
    numbering_depth,
    tidy,
)

_HEADING_RATIO = 1.15
_HEADING_LINES = 3
# The rest of a sentence, or a figure such as "1.3 million tonnes".
_LOWER_START = re.compile(r"[\d\s.,%$€£]*[a-zà-ÿ]{2}")

# The parts of one paragraph.
Flow = list[TextBox]


@dataclass
class _FlowCell:
    flows: list[Flow]
    column: int
    width: int


@dataclass
class _FlowTable:
    rows: list[list[_FlowCell]]
    # Its latest part.
    grid: Grid

    def takes(self, box: TextBox) -> bool:
        """Whether the box is the rest of the last cell, on the next page."""
        before, last = self.grid.columns[-2:]
        is_in_column = box.left > max(before.right, last.left - 2 * box.size) and box.right < last.right + 4 * box.size
        return box.page.number == self.grid.page + 1 and is_in_column and same_size(box, last)


def pdf_blocks(pages: list[Page]) -> Iterator[Block]:
    sizes: Counter[tuple[float, bool]] = Counter()
    for line in (line for page in pages for line in page.lines):
        sizes[round(line.size, 1), line.bold] += len(line.text)
    if not sizes:
        return
    writer = _Writer(LineJoiner(line.text for page in pages for line in page.lines), *sizes.most_common(1)[0][0])
    pitch = usual_pitch(pages)
    for page in pages:
        items: list[TextBox | Grid] = list(find_grids(page_paragraphs(page, pitch)))
        for item in reading_order(items):
            if isinstance(item, Grid):
                writer.add_grid(item)
            else:
                writer.add_text(item)
    yield from writer.blocks()


def _continues(box: TextBox, following: TextBox) -> bool:
    if not same_size(box, following) or following.page.number > box.page.number + 2 or BULLET.match(following.text):
        return False
    if following.lines[0].starts_footnote:
        return False
    last = box.lines[-1]
    if runs_on(last.text, following.text):
        return count_words(box.text) > 3 or last.text.endswith("-")
    has_moved = following.page is not box.page or (following.top < last.top and following.left > box.right)
    is_full = box.right - last.right < 0.25 * (box.right - box.left) and count_words(box.text) > 7
    is_full &= len(box.lines) > 1 or not BULLET.match(box.text)
    return has_moved and is_full and not is_finished(last.text) and last.bold == following.lines[0].bold


class _Writer:
    def __init__(self, joiner: LineJoiner, body_size: float, body_is_bold: bool) -> None:
        self._joiner, self._body_size, self._body_is_bold = joiner, body_size, body_is_bold
        self._items: list[Heading | Flow | _FlowTable] = []
        # What the next column or page may continue. Each type size has its own, so footnotes interrupt nothing.
        self._open_flows: dict[int, Flow] = {}
        self._open_table: _FlowTable | None = None

    def add_text(self, box: TextBox) -> None:
        flow = self._open_flows.get(round(box.size))
        if is_number(box.text) and not box.text.endswith("."):
            return
        if self._is_heading(box):
            self._items.append(self._heading(box))
            self._open_flows, self._open_table = {}, None
        elif is_caption(box.text):
            self._items.append([box])
        elif flow and _continues(flow[-1], box):
            flow.append(box)
        elif (table := self._open_table) and table.takes(box):
            table.rows[-1][-1].flows.append(self._open(box.size, [box]))
        else:
            self._items.append(self._open(box.size, [box]))
            if box.size > 0.95 * self._body_size:
                self._open_table = None

    def _open(self, size: float, flow: Flow) -> Flow:
        self._open_flows[round(size)] = flow
        return flow

    def add_grid(self, grid: Grid) -> None:
        rows = [
            [
                _FlowCell([[box] for box in cell.boxes], *place)
                for cell, place in zip(row, grid.places(row), strict=True)
            ]
            for row in grid.rows
        ]
        table = self._open_table
        if table and table.grid.page == grid.page - 1 and len(table.grid.columns) == len(grid.columns):
            if _mend_row(table.rows[-1], rows[0]):
                rows.pop(0)
            if not rows or not _is_bold(rows[0]):
                table.rows += rows
                table.grid, rows = grid, []
        if rows:
            table = self._open_table = _FlowTable(rows, grid)
            self._items.append(table)
        # Prose that was cut short resumes after the table; otherwise the last cell may run on.
        prose = self._open_flows.get(round(grid.size))
        if table and not (prose and count_words(prose[-1].text) > 20 and not is_finished(prose[-1].text)):
            self._open(grid.size, table.rows[-1][-1].flows[-1])

    def blocks(self) -> Iterator[Block]:
        indents: list[float] = []
        for item in self._items:
            if isinstance(item, Heading):
                yield item
            elif isinstance(item, list):
                yield self._paragraph(item, indents)
            else:
                yield Table([Row([self._cell(cell) for cell in row], _is_bold(row)) for row in item.rows])

    def _is_heading(self, box: TextBox) -> bool:
        text = box.text
        if len(box.lines) > _HEADING_LINES or not could_be_title(text) or is_caption(text) or _LOWER_START.match(text):
            return False
        if (BULLET.match(text) and not text[0].isalnum()) or sum(map(str.isalpha, text)) < 2:
            return False
        is_lead_in = text.endswith(":") and count_words(text) > 4
        is_large = box.size >= _HEADING_RATIO * self._body_size
        is_marked = (box.bold and not self._body_is_bold) or (text.isupper() and numbering_depth(text) > 0)
        return is_large or (is_marked and box.size >= 0.85 * self._body_size and not is_lead_in)

    def _heading(self, box: TextBox) -> Heading:
        """Larger type ranks first, then shorter numbers, then capitals."""
        size = round(box.size) if box.size >= 1.05 * self._body_size else 0
        rank = numbering_depth(box.text) or (1 if box.text.isupper() else 9)
        text = tidy("".join(self._joiner.pieces([line.text for line in box.lines])))
        return Heading(text, min(rank, 9) - 10 * size, (PageStart(0, box.page.number, box.page.printed_number),))

    def _cell(self, cell: _FlowCell) -> Cell:
        indents: list[float] = []
        return Cell([self._paragraph(flow, indents) for flow in cell.flows], cell.column, cell.width)

    def _paragraph(self, flow: Flow, indents: list[float]) -> Paragraph:
        """`indents` holds the left edges of the open lists, and is updated."""
        texts = [line.text for box in flow for line in box.lines]
        mark = BULLET.match(texts[0])
        if mark and mark.end() < len(texts[0]):
            texts[0] = texts[0][mark.end() :]
            left, size = flow[0].left, flow[0].size
            # A list that goes on far to the right has moved to the next column.
            indents[:] = [*(edge for edge in indents[-8:] if 0.8 * size < left - edge < 8 * size), left]
        else:
            indents.clear()
        pieces = [piece.replace("\u00ad", "") for piece in self._joiner.pieces(texts)]
        offsets = list(accumulate(map(len, pieces), initial=0))
        starts: dict[int, PageStart] = {}
        for box, line_index in zip(flow, accumulate((len(box.lines) for box in flow), initial=0), strict=False):
            starts.setdefault(box.page.number, PageStart(offsets[line_index], box.page.number, box.page.printed_number))
        return Paragraph("".join(pieces), len(indents), tuple(starts.values()))


def _is_bold(row: list[_FlowCell]) -> bool:
    return all(box.bold for cell in row for flow in cell.flows for box in flow)


def _mend_row(row: list[_FlowCell], rest: list[_FlowCell]) -> bool:
    """Appends the top of a page to the row that it continues, if it does."""
    cells = {cell.column: cell for cell in row}
    if not all(cell.column in cells for cell in rest):
        return False
    if not runs_on(cells[rest[0].column].flows[-1][-1].text, rest[0].flows[0][0].text):
        return False
    for cell in rest:
        cells[cell.column].flows[-1] += cell.flows[0]
        cells[cell.column].flows += cell.flows[1:]
    return True
