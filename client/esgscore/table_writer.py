"""Writes rows as CSV, XLSX, JSON Lines or Parquet, in flat memory. Text stays text in a spreadsheet."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from esgscore.errors import InvalidInputError

Cell = str | int | float | bool | None
Rows = Iterable[Sequence[Cell]]
# Each column's name and type.
Columns = Mapping[str, type]

_SHEET_ROWS, _CELL_CHARACTERS = 2**20 - 1, 32_767
_PARQUET_GROUP = 5_000


def check_output(path: Path, replace: bool, suffixes: Iterable[str] = ()) -> None:
    """`suffixes` are allowed beside those of tables."""
    if path.suffix.lower() not in (allowed := [*_WRITERS, *suffixes]):
        raise InvalidInputError(f"{path}: give the output a name that ends in {', '.join(allowed)}")
    if path.exists() and not replace:
        raise InvalidInputError(f"{path} exists; replace it with --force, or choose another name")
    if not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise InvalidInputError(f"cannot write to the folder {path.parent}; create it, or choose another")


@contextmanager
def staged(path: Path, replace: bool) -> Iterator[Path]:
    """A file to write, which becomes `path` only when it is whole. A failure leaves an earlier one as it was."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        check_output(path, replace, [path.suffix.lower()])  # it may have appeared during a long job
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_table(path: Path, columns: Columns, rows: Rows, replace: bool = False) -> None:
    check_output(path, replace)
    with staged(path, replace) as partial:
        _WRITERS[path.suffix.lower()](partial, columns, rows)


def _as_text(cell: Cell) -> Cell:
    """A spreadsheet runs a CSV cell that starts with one of these as a formula. A negative number is harmless."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell if cell.removeprefix("-").replace(".", "", 1).isdecimal() else f"'{cell}"
    return cell


def _csv(path: Path, columns: Columns, rows: Rows) -> None:
    # Excel reads UTF-8 only with the byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_as_text, columns))
        writer.writerows(map(_as_text, row) for row in rows)


def _json_lines(path: Path, columns: Columns, rows: Rows) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False) + "\n" for row in rows)


def _xlsx(path: Path, columns: Columns, rows: Rows) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True}) as book:

        def add_sheet() -> xlsxwriter.worksheet.Worksheet:
            sheet = book.add_worksheet()
            sheet.add_write_handler(str, _write_string)
            sheet.freeze_panes(1, 0)
            for column, name in enumerate(columns):
                sheet.set_column(column, column, 80 if name in ("text", "theme", "claim") else len(name) + 4)
            sheet.write_row(0, 0, columns, book.add_format({"bold": True}))
            return sheet

        sheet = add_sheet()
        for number, row in enumerate(rows):
            if number and number % _SHEET_ROWS == 0:
                sheet = add_sheet()
            sheet.write_row(number % _SHEET_ROWS + 1, 0, row)


def _write_string(sheet: object, row: int, column: int, text: str, style: object = None) -> int:
    """Left to itself, the library makes formulas and links of some strings, and cuts long ones."""
    if len(text) > _CELL_CHARACTERS:
        raise InvalidInputError(f"a cell of row {row + 1} is too long for XLSX; write CSV or Parquet")
    # In constant memory it would also take this form for its own markup.
    plain = f" {text}" if text.startswith("<r>") else text
    return int(sheet.write_string(row, column, plain, style)) if text else 0  # type: ignore[attr-defined]


def _parquet(path: Path, columns: Columns, rows: Rows) -> None:
    import pyarrow
    import pyarrow.parquet

    kinds = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64(), bool: pyarrow.bool_()}
    schema, remaining = pyarrow.schema([(name, kinds[kind]) for name, kind in columns.items()]), iter(rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := list(islice(remaining, _PARQUET_GROUP)):
            writer.write(pyarrow.record_batch(list(zip(*group, strict=True)), schema=schema))


_WRITERS: dict[str, Callable[[Path, Columns, Rows], None]] = {
    ".csv": _csv,
    ".xlsx": _xlsx,
    ".jsonl": _json_lines,
    ".parquet": _parquet,
}
