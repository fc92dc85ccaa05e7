"""Reads a user's table as people save it: any separator or letter case, with empty rows or a title above the header."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from esgscore.documents import MAX_FILE_BYTES, decode
from esgscore.errors import InvalidInputError

Grid = list[list[str]]

_SEPARATORS = ",;\t|"
# The header is looked for in this many first rows.
_TITLE_ROWS = 50


class Row(NamedTuple):
    # As a spreadsheet counts them, for messages.
    number: int
    # By column name in lower case.
    cells: dict[str, str]


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows that are not empty, below the first header that has all of `columns`."""
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise InvalidInputError(f"{path}: cannot read this kind of table; save it as {', '.join(_READERS)}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InvalidInputError(f"{path}: larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
    wanted = [_name(column) for column in columns]
    try:
        for grid in reader(path, wanted):
            if (header := _header_row(grid, wanted)) is not None:
                return _rows(grid, header, wanted)
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from None
    raise InvalidInputError(f"{path}: found no header row with the columns {', '.join(columns)}")


def _name(cell: str) -> str:
    return " ".join(cell.split()).casefold()


def _header_row(grid: Grid, wanted: Sequence[str]) -> int | None:
    return next((at for at, row in enumerate(grid[:_TITLE_ROWS]) if set(wanted) <= set(map(_name, row))), None)


def _rows(grid: Grid, header: int, wanted: Sequence[str]) -> list[Row]:
    names = list(map(_name, grid[header]))
    while not names[-1]:
        names.pop()
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise InvalidInputError(f"has two columns named {twice[0]}; rename one")
    rows = []
    for number, row in enumerate(grid[header + 1 :], header + 2):
        cells = [cell.strip() for cell in row]
        if any(cells[len(names) :]):
            raise InvalidInputError(f"row {number} has more cells than the header; put quotes around its text")
        if any(cells) and list(map(_name, cells[: len(names)])) != names:
            rows.append(Row(number, dict(zip(names, cells + [""] * len(names), strict=False))))
    if not rows:
        raise InvalidInputError("has no rows below its header")
    return rows


def _separated(path: Path, wanted: Sequence[str]) -> Iterator[Grid]:
    """The separator is the one that makes a header of the wanted columns, so nothing is guessed."""
    lines = decode(path.read_bytes()).splitlines(keepends=True)
    csv.field_size_limit(MAX_FILE_BYTES)
    first_lines = [line.rstrip() for line in lines[:_TITLE_ROWS]]
    for separator in _SEPARATORS:
        first_rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in first_lines]
        if (header := _header_row(first_rows, wanted)) is not None:
            # A title may hold a lone quote, so its lines are read as empty.
            body = "\n" * header + "".join(lines[header:])
            rows = csv.reader(io.StringIO(body, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
            try:
                yield list(rows)
            except csv.Error as error:
                raise InvalidInputError(f"line {rows.line_num} has a stray or unclosed quote ({error})") from None


def _sheets(path: Path, wanted: Sequence[str]) -> Iterator[Grid]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 8 * MAX_FILE_BYTES:
                raise InvalidInputError(f"unpacks to more than {8 * MAX_FILE_BYTES // 2**20} MiB; split it")
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (KeyError, zipfile.BadZipFile):
        raise InvalidInputError("is not an XLSX workbook, or has a password; save it again") from None
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut the sheet short
        yield [list(map(_text, row)) for row in sheet.iter_rows(values_only=True)]


def _json_lines(path: Path, wanted: Sequence[str]) -> Iterator[Grid]:
    records = []
    for number, line in enumerate(decode(path.read_bytes()).split("\n"), 1):
        try:
            records.append({_name(name): value for name, value in json.loads(line.strip() or "{}").items()})
        except (AttributeError, ValueError):
            raise InvalidInputError(f"line {number} is not a JSON object") from None
    names = list(dict.fromkeys(name for record in records for name in record))
    yield [names, *([_text(record.get(name)) for name in names] for record in records)]


def _text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return "" if value is None else str(value)


_READERS: dict[str, Callable[[Path, Sequence[str]], Iterator[Grid]]] = {
    ".csv": _separated,
    ".tsv": _separated,
    ".xlsx": _sheets,
    ".jsonl": _json_lines,
}
