"""Turns a table into passages: one for a row's numbers, and one for each paragraph of its other cells."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from esgscore.documents.leads import Leads, join_names
from esgscore.documents.model import Cell, Paragraph, Passage, Row, Table
from esgscore.documents.wording import NAME_CHARACTERS, could_be_title, count_words, has_letter, has_words, is_number

_HEADER_ROWS = 3
_HEADER_WORDS = 12
# A longer row label says something itself, and is scored too.
_LABEL_WORDS = 6
_YEAR = re.compile(r"(?:19|20)\d\d(?: ?[-–/] ?\d{2,4})?\**")


def table_passages(table: Table, headings: tuple[str, ...], lead_in: str) -> Iterator[Passage]:
    rows = [replace(row, cells=cells) for row in table.rows if (cells := [cell for cell in row.cells if cell.text])]
    if all(len(row.cells) == 1 for row in rows):
        leads = Leads(headings)
        boxed = [Paragraph(table.caption), *(paragraph for row in rows for paragraph in row.cells[0].paragraphs)]
        yield from (leads.passage(paragraph) for paragraph in boxed if has_words(paragraph.text))
        return
    title = table.caption[: 2 * NAME_CHARACTERS]
    if _is_title(rows[0]):
        title = " – ".join(filter(None, [title, rows.pop(0).cells[0].text]))
    if len(title) > NAME_CHARACTERS:
        # Too long for a cell's context, so it would be lost.
        yield Leads(headings).passage(Paragraph(table.caption or title, pages=rows[0].cells[0].paragraphs[0].pages))
    header_count = _count_header_rows(rows)
    writer = _RowWriter(headings, title, lead_in or "".join(headings[-1:]), _column_headers(rows[:header_count]))
    first_column = min(row.cells[0].column for row in rows)
    header_texts = [[cell.text for cell in row.cells] for row in rows[:header_count]]
    for row, following in zip(rows[header_count:], [*rows[header_count + 1 :], None], strict=True):
        if [cell.text for cell in row.cells] in header_texts:
            continue
        if row.cells[0].column != first_column:
            yield from writer.passages(row.cells)
        elif (
            _is_title(row)
            and following
            and not _is_title(following)
            and count_words(row.cells[0].text) <= _HEADER_WORDS
        ):
            writer.section, writer.label = row.cells[0].text, ""
        elif row.is_header and _has_amounts(row):
            # A subtotal in bold names the rows below it.
            writer.section = ""
            yield from writer.labelled_passages(row.cells)
            writer.section = writer.label
        else:
            yield from writer.labelled_passages(row.cells)


def _is_title(row: Row) -> bool:
    cell = row.cells[0]
    return len(row.cells) == 1 and could_be_title(cell.text) and not cell.paragraphs[0].bullet_depth


def _has_amounts(row: Row) -> bool:
    return any(is_number(cell.text) and not _YEAR.fullmatch(cell.text) for cell in row.cells if cell.column)


def _count_header_rows(rows: list[Row]) -> int:
    """Marked rows, or else short ones that stand above amounts or at the top of three columns or more."""
    top = rows[: min(_HEADER_ROWS, len(rows) - 1)]
    top = list(takewhile(lambda row: not _has_amounts(row), top))
    marked = len(list(takewhile(lambda row: row.is_header and not _is_title(row), top)))
    short = len(list(takewhile(_is_short, top)))
    if short > 1 and _is_sparse(rows[0], rows):
        return max(marked, 2)
    if marked or not short:
        return marked
    # In two columns, "Gases: CO2" above "Target: 30%" is no header.
    is_wide = any(len(row.cells) > 2 for row in rows)
    return int(is_wide or (len(rows) > 2 and all(map(_has_amounts, rows[1:]))))


def _is_short(row: Row) -> bool:
    is_brief = all(count_words(cell.text) <= _HEADER_WORDS and not cell.text.endswith(".") for cell in row.cells)
    return is_brief and not _is_title(row)


def _is_sparse(row: Row, rows: list[Row]) -> bool:
    """Whether the row's cells span several columns each, which the next row then names."""
    return any(cell.width > 1 and cell.column for cell in row.cells) and len(row.cells) < max(
        len(other.cells) for other in rows
    )


def _column_headers(rows: list[Row]) -> dict[int, str]:
    headers: dict[int, str] = {}
    for row in rows:
        for cell in row.cells:
            text = cell.text
            for column in range(cell.column, cell.column + cell.width):
                headers[column] = f"{headers.get(column, '')} {text[:NAME_CHARACTERS]}".lstrip()
    return headers


class _RowWriter:
    def __init__(self, headings: tuple[str, ...], title: str, lead: str, headers: dict[int, str]) -> None:
        self._headings, self._title, self._headers = headings, title, headers
        self._subject = title if 0 < len(title) <= NAME_CHARACTERS else lead
        # Both last until a later row replaces them.
        self.section = self.label = ""

    def labelled_passages(self, cells: list[Cell]) -> Iterator[Passage]:
        first, *others = cells
        # A column that only numbers the rows leaves the naming to the next.
        if re.fullmatch(r"\d{1,3}\.?|\(?\w[.)]", first.text) and others and not is_number(others[0].text):
            first, *others = others
        is_name = bool(others) and len(first.text) <= NAME_CHARACTERS
        self.label = ""
        own = list(self._text_passages(first))
        self.label = first.text if is_name else ""
        named = list(self.passages(others))
        is_statement = count_words(first.text) > _LABEL_WORDS and not all(passage.numeric for passage in named)
        # A label beside nothing but tick marks would otherwise be lost.
        has_ticks = not named and not all(is_number(cell.text) for cell in others)
        yield from own + named if not is_name or is_statement or has_ticks else named

    def passages(self, cells: list[Cell]) -> Iterator[Passage]:
        amounts = [cell for cell in cells if is_number(cell.text)]
        words = [cell for cell in cells if not is_number(cell.text)]
        # Beside amounts, a short cell is their unit or their name.
        if len(amounts) >= len(words) and all(count_words(cell.text) <= _LABEL_WORDS for cell in words):
            amounts, words = cells, []
        for cell in words:
            yield from self._text_passages(cell)
        if any(character.isdigit() for cell in amounts for character in cell.text):
            yield from self._numeric_passage(amounts)

    def _text_passages(self, cell: Cell) -> Iterator[Passage]:
        header = self._headers.get(cell.column, "")
        leads = Leads(self._headings, self.label, (self._subject, self.section, self.label, header))
        return (leads.passage(paragraph) for paragraph in cell.paragraphs if has_words(paragraph.text))

    def _numeric_passage(self, cells: list[Cell]) -> Iterator[Passage]:
        values = "; ".join(": ".join(filter(None, [self._headers.get(cell.column), cell.text])) for cell in cells)
        corner = self._headers.get(0, "") if self.label else ""
        name = ": ".join(filter(None, [corner, join_names(self.section, self.label)]))
        # Numbers that nothing names are a chart's.
        if has_letter(name) or has_letter("".join(self._headers.get(cell.column, "") for cell in cells)):
            row = (" – " if cells[0].column in self._headers else ": ").join(filter(None, [name, values]))
            text = " – ".join(filter(None, [self._title, row]))
            context = "" if self._title else join_names(self._subject)
            _, page, printed_page = next(iter(cells[0].paragraphs[0].pages), (0, 0, ""))
            yield Passage(text, self._headings, self.label, context, page, printed_page, numeric=True)
