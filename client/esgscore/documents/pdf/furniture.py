"""Removes running headers, page numbers and tables of contents, and notes each page's printed number."""

import re
from collections import Counter
from itertools import pairwise

from esgscore.documents.pdf.shapes import Line, Page
from esgscore.documents.wording import CONTENTS_TITLE, PAGE_NUMBER, has_letter, is_contents_entry

Row = list[Line]

# The share of a page's height, at its top and at its foot, and the most rows there.
_MARGIN, _MARGIN_ROWS = 0.14, 3
# A repeated line in larger type is a section's title.
_TITLE_POINTS = 15
_NUMBER = re.compile(rf"(?<![a-z\d]){PAGE_NUMBER}(?![a-z\d])", re.IGNORECASE)
_LONE_NUMBER = re.compile(
    rf"[-–—|\[( ]*(?:page|p[áa]g(?:ina|\.)|p\.|第)? ?({PAGE_NUMBER}) ?页?"
    r"(?: ?(?:/|of|de|sur|，?共) ?\d+ ?页?)?[-–—|\]) ]*(?:p ?a ?g ?e)?",
    re.IGNORECASE,
)
_ENTRY_PAGE = re.compile(r"(?<![\d,])(?<!\d\.)\d{1,4}$")


def remove_furniture(pages: list[Page]) -> None:
    rows = [_rows(page.lines) for page in pages]
    margins = [_margins(page, page_rows) for page, page_rows in zip(pages, rows, strict=True)]
    repeats = Counter(key for edges in margins for key in {_key(row) for edge in edges for row in edge})
    least = 2 if len(pages) <= 4 else 3
    numbers: list[list[str]] = []
    after_contents = False
    for page, page_rows, edges in zip(pages, rows, margins, strict=True):
        running = [row for edge in edges for row in _running(edge, repeats, least)]
        numbers.append([number for row in running for number in _NUMBER.findall(_text(row))])
        gone = {id(line) for row in running for line in row}
        contents = _contents([row for row in page_rows if id(row[0]) not in gone], after_contents)
        after_contents = bool(contents)
        gone |= {id(line) for row in contents for line in row}
        page.lines = [line for line in page.lines if id(line) not in gone]
    _note_printed_numbers(pages, numbers)


def _rows(lines: list[Line]) -> list[Row]:
    rows: list[Row] = []
    for line in sorted(lines, key=lambda line: line.baseline):
        if rows and line.baseline - rows[-1][0].baseline < 0.5 * line.size:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.left) for row in rows]


def _text(row: Row) -> str:
    return " ".join(line.text for line in row)


def _key(row: Row) -> tuple[str, int]:
    return "".join(_NUMBER.sub("", _text(row)).split()), round(row[0].baseline / 20)


def _margins(page: Page, rows: list[Row]) -> list[list[Row]]:
    """At the top and at the foot, from the edge inwards: the rows in the margin that stand apart from the body."""
    edges = []
    for inwards, edge in ((rows, 0.0), (rows[::-1], page.height)):
        count = 0
        for index, row in enumerate(inwards[:_MARGIN_ROWS]):
            inner = inwards[index + 1] if index + 1 < len(inwards) else None
            is_table = (
                inner and len(row) == len(inner) > 1 and abs(inner[0].baseline - row[0].baseline) < 3 * row[0].size
            )
            if abs(row[0].baseline - edge) > _MARGIN * page.height or row[0].size > _TITLE_POINTS or is_table:
                break
            if (
                not inner
                or abs(inner[0].baseline - row[0].baseline) > 1.6 * row[0].size
                or _LONE_NUMBER.fullmatch(_text(row))
            ):
                count = index + 1
        edges.append(inwards[:count])
    return edges


def _running(edge: list[Row], repeats: Counter[tuple[str, int]], least: int) -> list[Row]:
    for index, row in enumerate(edge):
        text, height = _key(row)
        count = sum(repeats[text, height + step] for step in (-1, 0, 1))
        if count < least and not _LONE_NUMBER.fullmatch(_text(row)):
            return edge[:index]
    return edge


def _value(number: str) -> int:
    if number.isdecimal():
        return int(number)
    values = [{"v": 5, "x": 10}.get(letter, 1) for letter in number.lower()]
    return sum(-value if value < following else value for value, following in pairwise([*values, 0]))


def _note_printed_numbers(pages: list[Page], numbers: list[list[str]]) -> None:
    """Of the numbers in a margin, the page's is the one that goes up with the pages."""
    offsets = Counter(
        offset
        for page, found in zip(pages, numbers, strict=True)
        for offset in {_value(n) - page.number for n in found}
    )
    for page, found in zip(pages, numbers, strict=True):
        support, number = max(((offsets[_value(n) - page.number], n) for n in found), default=(0, ""))
        printed = number if support > 1 else page.printed_number
        page.printed_number = "" if printed.lstrip("0") == str(page.number) else printed


def _contents(rows: list[Row], after_contents: bool) -> list[Row]:
    """The rows from the first to the last that point to a page, if the pages go up and the list is marked as one."""
    texts = [_text(row) for row in rows]
    titles = [i for i, row in enumerate(rows) if any(CONTENTS_TITLE.fullmatch(line.text) for line in row)]
    dotted = [i for i, text in enumerate(texts) if is_contents_entry(text)]
    if not (titles or dotted or after_contents):
        return []
    entries = {
        i: int(page[0]) for i, text in enumerate(texts) if has_letter(text) and (page := _ENTRY_PAGE.search(text[-8:]))
    }
    if not titles:
        entries = {i: page for i, page in entries.items() if i in dotted or (not dotted and len(rows[i]) == 2)}
    rising = sum(page <= following for page, following in pairwise(entries.values()))
    if len(entries) < 3 or rising < 0.7 * (len(entries) - 1):
        return []
    first, last = min([*entries, *dotted, *titles]), max([*entries, *dotted])
    # Entries wrap, but a page of prose that happens to end some lines in numbers must stay.
    return rows[first : last + 1] if 2.5 * len({*entries, *dotted}) > last - first else [rows[i] for i in dotted]
