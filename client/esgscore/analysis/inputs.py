"""Reads a user's documents and tables one at a time. An unreadable file is noted, and the rest go on."""

import hashlib
import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from esgscore import documents, table_reader
from esgscore.analysis.files import STANDARD_INPUT, Metadata, find_files, printable
from esgscore.documents import Passage
from esgscore.errors import InvalidInputError
from esgscore.v1 import scoring_pb2 as pb

Unit = Literal["sentence", "paragraph"]

# A longer passage comes in pieces, so that it fits any call and any spreadsheet's cell.
_MOST_CHARACTERS = 20_000
# Every table that esgscore writes has these.
_OWN_COLUMNS = {"file", "models"}


@dataclass(frozen=True)
class Inputs:
    """Which files a job reads, and how."""

    # Files, folders, globs, or "-" for standard input.
    paths: Sequence[str | os.PathLike[str]]
    # Default: the job's own for documents, and whole cells for tables.
    unit: Unit | None = None
    text_column: str = "text"
    # A table with a `file` column, whose other columns describe the files.
    metadata: str | os.PathLike[str] | None = None
    # Such as "{country}-{version}-*".
    name_pattern: str | None = None
    # (i, n): the i-th of n parts, from 1.
    shard: tuple[int, int] = (1, 1)


class Item(NamedTuple):
    passage: Passage
    # Its file's metadata, and its table row's other cells.
    columns: Mapping[str, str]


class Source(NamedTuple):
    name: str
    size: int
    # The first file with the same bytes, if this is not it.
    duplicate_of: str
    items: list[Item]

    def citation(self, item: Item) -> pb.Passage:
        passage = item.passage
        return pb.Passage(
            text=passage.text,
            document=self.name,
            page=passage.page,
            printed_page=passage.printed_page,
            headings=passage.headings,
            context=passage.context,
            columns=item.columns,
        )


class Reader:
    """Iterate over it once. `problems` then names what could not be read, and `notices` what is worth knowing."""

    def __init__(self, inputs: Inputs, default_unit: Unit, skip: Sequence[Path] = ()) -> None:
        if isinstance(inputs.paths, str | os.PathLike):
            raise InvalidInputError("paths is one path; give a list of them")
        if not 1 <= inputs.shard[0] <= inputs.shard[1]:
            raise InvalidInputError("a shard is i/n with i from 1 to n, such as 2/4")
        if inputs.unit not in (None, "sentence", "paragraph"):
            raise InvalidInputError("unit must be 'sentence' or 'paragraph'")
        self._inputs, self._default_unit = inputs, default_unit
        table = Path(inputs.metadata) if inputs.metadata else None
        self._metadata = Metadata(inputs.name_pattern, table)
        self.problems: list[str] = []
        self.notices: list[str] = []
        # An output's columns are fixed before its first row, so tables are looked at ahead.
        self.columns = list(self._metadata.columns)
        self._files: dict[Path, tuple[int, bytes]] = {}
        files, passed_over = find_files(inputs.paths, [*skip, *filter(None, [table])])
        for path, named in files.items():
            try:
                if not self._look_at(path, named):
                    passed_over.append(path)
            except (InvalidInputError, OSError) as error:
                self._note(path, error)
        self.total_bytes = sum(size for size, _ in self._files.values())
        self._notice("Passed over, as no document or table to read", passed_over)
        undescribed = [p for p in self._files if len(self._metadata.describe(p)) < len(self._metadata.columns)]
        self._notice("Not covered by the name pattern or the metadata", undescribed)

    def __iter__(self) -> Iterator[Source]:
        firsts: dict[bytes, str] = {}
        for path, (size, digest) in self._files.items():
            name = "standard input" if path == STANDARD_INPUT else printable(path)
            try:
                items = list(self._table_items(path) if _is_table(path) else self._document_items(path))
            except (InvalidInputError, OSError) as error:
                self._note(path, error)
            else:
                first = firsts.setdefault(digest, name)
                yield Source(name, size, "" if first == name else first, items)
        if self.problems and not firsts:
            raise InvalidInputError("\n".join(self.problems))

    def _look_at(self, path: Path, named: bool) -> bool:
        """False for an earlier output that lies among the inputs."""
        size, digest = 1, b"-"
        if path != STANDARD_INPUT:
            if not path.is_file():
                raise InvalidInputError("is not a regular file; name - to read standard input")
            documents.check_size(str(path), size := path.stat().st_size)
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").digest()
                if not named and file.seek(0) == 0 and b'content="esgscore"' in file.read(400):
                    return False
        if _is_table(path):
            cells = table_reader.read_table(path, [self._inputs.text_column])[0].cells
            if not named and cells.keys() >= _OWN_COLUMNS:
                return False
            self.columns += [name for name in cells if name not in (*self.columns, self._inputs.text_column)]
        # Tables are divided by row, and documents by content, so that identical ones meet on one machine.
        if _is_table(path) or self._in_shard(int.from_bytes(digest)):
            self._files[path] = size, digest
        return True

    def _document_items(self, path: Path) -> Iterator[Item]:
        if path == STANDARD_INPUT:
            document = documents.parse_document(sys.stdin.buffer.read(documents.MAX_FILE_BYTES + 1), "-")
        else:
            document = documents.read_document(path)
        if document.unread_pages:
            pages = _some(list(map(str, document.unread_pages)))
            remedy = "see whether they hold any" if shutil.which("tesseract") else "install Tesseract to read scans"
            self._note(path, f"no text was read from the pictures on page {pages}; {remedy}")
        columns = self._metadata.describe(path)
        return (Item(p, columns) for p in _in_units(document.paragraphs, self._inputs.unit or self._default_unit))

    def _table_items(self, path: Path) -> Iterator[Item]:
        described, empty = self._metadata.describe(path), []
        for number, cells in table_reader.read_table(path, [self._inputs.text_column]):
            if self._in_shard(number):
                text = cells.pop(self._inputs.text_column)
                if not any(map(str.isalnum, text)):
                    empty.append(number)
                    continue
                by_sentence = self._inputs.unit == "sentence" and any(map(str.isalpha, text))
                paragraphs = documents.text_paragraphs(text) if by_sentence else [Passage(text)]
                for passage in _in_units(paragraphs, "sentence" if by_sentence else "paragraph"):
                    yield Item(passage, described | cells)
        self._notice(f"{printable(path)}: left out, since these rows have no text", empty)

    def _in_shard(self, number: int) -> bool:
        return number % self._inputs.shard[1] == self._inputs.shard[0] - 1

    def _note(self, path: Path, error: Exception | str) -> None:
        cause = str(error.strerror if isinstance(error, OSError) else error).removeprefix(f"{path}: ")
        self.problems.append(f"{printable(path)}: {cause}")

    def _notice(self, what: str, things: Sequence[Path] | Sequence[int]) -> None:
        if things:
            self.notices.append(f"{what}: {_some(list(map(printable, things)))}")


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in table_reader.SUFFIXES


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def _in_units(paragraphs: list[Passage], unit: Unit) -> Iterator[Passage]:
    for passage in documents.split_sentences(paragraphs) if unit == "sentence" else paragraphs:
        long = len(passage.text) > _MOST_CHARACTERS
        for piece in textwrap.wrap(passage.text, _MOST_CHARACTERS) if long else [passage.text]:
            if any(map(str.isalnum, piece)):
                yield replace(passage, text=piece) if long else passage
