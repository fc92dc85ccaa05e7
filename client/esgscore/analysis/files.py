"""Turns the paths that a user names into files, and says what is known of each."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from esgscore import documents, table_reader
from esgscore.errors import InvalidInputError

STANDARD_INPUT = Path("-")

_FIELD = re.compile(r"\{([^{}]+)\}")


def find_files(paths: Iterable[str | os.PathLike[str]], skip: Collection[Path]) -> tuple[dict[Path, bool], list[Path]]:
    """Each file once, with whether it was named outright; and those of other kinds that a folder or glob held.

    A folder or glob leaves out hidden files, Office's lock files and `skip`.
    """
    found: dict[Path, tuple[Path, bool]] = {}
    passed_over, skipped = [], {path.resolve() for path in skip}
    for path in map(Path, paths):
        if path == STANDARD_INPUT or (path.exists() and not path.is_dir()):
            if path.resolve() in skipped:
                raise InvalidInputError(f"{path} is named as an input and in an option; choose another")
            found[path.resolve()] = path, True
            continue
        matches = [path] if path.is_dir() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches:
            raise InvalidInputError(f"{path}: no such file or folder, and no file matches it")
        for file in (file for match in matches for file in _files_in(match) if file.resolve() not in skipped):
            if file.suffix.lower() in (*documents.SUFFIXES, *table_reader.SUFFIXES):
                found.setdefault(file.resolve(), (file, False))
            else:
                passed_over.append(file)
    if not found:
        kinds = ", ".join((*documents.SUFFIXES, *table_reader.SUFFIXES))
        raise InvalidInputError(f"found no file to read; name files, or folders that hold {kinds}")
    return dict(found.values()), passed_over


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        is_loop = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
        if not child.name.startswith((".", "~$")) and not is_loop:
            yield from _files_in(child)


class Metadata:
    """Columns that describe files, from a pattern for their names and from a table with a `file` column."""

    def __init__(self, pattern: str | None, table: Path | None) -> None:
        self._fields = [name.strip() for name in _FIELD.findall(pattern or "")]
        if pattern and (not self._fields or len(set(self._fields)) < len(self._fields)):
            raise InvalidInputError("the name pattern needs distinct fields in braces, such as {country}-{version}-*")
        literals = [re.escape(part).replace(r"\*", ".*") for part in _FIELD.split(pattern or "")[::2]]
        self._pattern = re.compile("(.+?)".join(literals), re.IGNORECASE)
        self._rows: dict[str, dict[str, str]] = {}
        for number, cells in table_reader.read_table(table, ["file"]) if table else ():
            if self._rows.setdefault(_key(cells.pop("file")), cells) != cells:
                raise InvalidInputError(f"{table}: row {number} describes a file that an earlier row does; remove one")
        self.columns = list(dict.fromkeys([*self._fields, *next(iter(self._rows.values()), {})]))

    def describe(self, path: Path) -> dict[str, str]:
        """A column is absent where the pattern or the table does not cover the file."""
        path = Path(printable(path))
        named = self._pattern.fullmatch(path.stem) or self._pattern.fullmatch(path.name)
        # The row that gives most of the path wins.
        keys = [*(_key("/".join(path.parts[start:])) for start in range(len(path.parts))), _key(path.stem)]
        row = next((self._rows[key] for key in keys if key in self._rows), {})
        return dict(zip(self._fields, named.groups() if named else (), strict=False)) | row


def printable(name: object) -> str:
    """A file's name may hold bytes that are not text, and control characters."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(name))


def _key(name: str) -> str:
    return Path(name.replace("\\", "/")).as_posix().casefold()
