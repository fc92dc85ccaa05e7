"""Reads a user's table as people save it: any separator or letter case, with empty rows or a title above the header."""

import csv
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, time
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from esgscore.documents import MAX_FILE_BYTES, check_size, decode
from esgscore.errors import InvalidInputError

Grid = list[list[str]]

_SEPARATORS = ",;\t|"
# The header is looked for in this many first rows.
_TITLE_ROWS = 50
_MAX_UNPACKED_BYTES = 256 * 2**20


class Row(NamedTuple):
    # As a spreadsheet counts them, for messages.
    number: int
    # Columns that were asked for have the name that they were asked by, and the others their own.
    cells: dict[str, str]


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows that are not empty, below the first header that has all of `columns` in any letter case."""
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise InvalidInputError(f"{path}: cannot read this kind of table; save it as {', '.join(SUFFIXES)}")
    check_size(str(path), path.stat().st_size)
    try:
        found = [(grid, at) for grid in reader(path, columns) if (at := _header_row(grid, columns)) is not None]
        if len(found) > 1:
            raise InvalidInputError(f"{len(found)} sheets have the columns {', '.join(columns)}; save each apart")
        if not found:
            raise InvalidInputError(f"found no header row with the columns {', '.join(columns)}")
        return _rows(*found[0], columns)
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from None


def folded(cell: str) -> str:
    return " ".join(cell.split()).casefold()


def _header_row(grid: Grid, columns: Sequence[str]) -> int | None:
    wanted = set(map(folded, columns))
    return next((at for at, row in enumerate(grid[:_TITLE_ROWS]) if wanted <= set(map(folded, row))), None)


def _column_names(header: list[str], columns: Sequence[str]) -> list[str]:
    asked, names = {folded(column): column for column in columns}, list[str]()
    for number, cell in enumerate(header, 1):
        name = asked.get(folded(cell), " ".join(cell.split()))
        if name in names and name in columns:
            raise InvalidInputError(f"has two columns named {name}; rename one")
        names.append(name if name and name not in names else f"{name or 'column'}_{number}")
    return names


def _rows(grid: Grid, at: int, columns: Sequence[str]) -> list[Row]:
    header = _trimmed(grid[at])
    names, rows = _column_names(header, columns), []
    for number, row in enumerate(grid[at + 1 :], at + 2):
        if len(cells := _trimmed(row)) > len(names):
            raise InvalidInputError(
                f"row {number} has more cells than the header; name their column, or quote its text"
            )
        if cells and cells != header:
            rows.append(Row(number, dict(zip_longest(names, cells, fillvalue=""))))
    if not rows:
        raise InvalidInputError("has no rows below its header")
    # Spreadsheets often leave a first column empty.
    for name, cell in zip(names, header, strict=True):
        if not cell and not any(kept.cells[name] for kept in rows):
            for kept in rows:
                del kept.cells[name]
    return rows


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _separated(path: Path, columns: Sequence[str]) -> Iterator[Grid]:
    """The separator is the one that makes a header of the wanted columns, so nothing is guessed."""
    lines = list(io.StringIO(decode(path.read_bytes()), newline=""))
    csv.field_size_limit(MAX_FILE_BYTES)
    headers = {}
    for separator in _SEPARATORS:
        first = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines[:_TITLE_ROWS]]
        if (at := _header_row(first, columns)) is not None:
            # Under a lone column nothing separates: its commas are text.
            headers[at, -len(first[at])] = separator if len(first[at]) > 1 else "\x1f"
    if headers:
        at, _ = first_and_widest = min(headers)
        # A title may hold a lone quote, so its lines are read as empty.
        rows = csv.reader(
            ["\n"] * at + lines[at:], delimiter=headers[first_and_widest], skipinitialspace=True, strict=True
        )
        try:
            yield list(rows)
        except csv.Error as error:
            raise InvalidInputError(f"line {rows.line_num} has a stray or unclosed quote ({error})") from None


def _check_unpacked(size: int) -> None:
    if size > _MAX_UNPACKED_BYTES:
        raise InvalidInputError(f"unpacks to more than {_MAX_UNPACKED_BYTES // 2**20} MiB; split it")


def _sheets(path: Path, columns: Sequence[str]) -> Iterator[Grid]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_unpacked(sum(member.file_size for member in archive.infolist()))
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state a wrong size, which would cut the sheet short
            yield [_trimmed(list(map(_text, row))) for row in sheet.iter_rows(values_only=True)]
    except (KeyError, SyntaxError, zipfile.BadZipFile, zlib.error):
        raise InvalidInputError("is no XLSX workbook, is damaged or has a password; save it again") from None


def _json_lines(path: Path, columns: Sequence[str]) -> Iterator[Grid]:
    records, names = [], dict[str, str]()
    for number, line in enumerate(decode(path.read_bytes()).split("\n"), 1):
        try:
            fields = json.loads(line.strip() or "{}").items()
        except (AttributeError, RecursionError, ValueError):
            raise InvalidInputError(f"line {number} is not a JSON object") from None
        records.append({names.setdefault(folded(name), _text(name)): value for name, value in fields})
    yield [list(names.values()), *([_text(record.get(name)) for name in names.values()] for record in records)]


def _parquet(path: Path, columns: Sequence[str]) -> Iterator[Grid]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            grid, size = [file.schema_arrow.names], 0
            # By what comes out, since a dictionary of repeated values hides their size.
            for batch in file.iter_batches(256):
                _check_unpacked(size := size + batch.nbytes)
                grid += [list(map(_text, row)) for row in zip(*(c.to_pylist() for c in batch.columns), strict=True)]
    except pyarrow.ArrowException:
        raise InvalidInputError("is no Parquet file, or is damaged; save it again") from None
    yield grid


def _text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict) else str(value)
    # JSON can spell half of a surrogate pair, which nothing else can hold.
    return "" if value is None else text.encode(errors="replace").decode()


_READERS: dict[str, Callable[[Path, Sequence[str]], Iterator[Grid]]] = {
    ".csv": _separated,
    ".tsv": _separated,
    ".xlsx": _sheets,
    ".jsonl": _json_lines,
    ".parquet": _parquet,
}
SUFFIXES = tuple(_READERS)
