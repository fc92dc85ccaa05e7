"""What the three jobs' outputs share: their checks, and the columns that cite a passage."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from esgscore.errors import InvalidInputError
from esgscore.table_writer import Cell, Columns, check_output
from esgscore.v1 import scoring_pb2 as pb

Paths = Sequence[str | os.PathLike[str]]
# A job's own cells of a row, and the passage that the row cites.
Cited = tuple[Sequence[Cell], pb.Passage]

CITATION: Columns = {"file": str, "page": int, "printed_page": str, "heading": str, "context": str, "text": str}


@dataclass
class Outcome:
    # Files and pages that could not be read. The rest were finished.
    problems: list[str] = field(default_factory=list, kw_only=True)
    notices: list[str] = field(default_factory=list, kw_only=True)


@dataclass
class Findings(Outcome):
    """Of a job that searches."""

    searched: str
    models: str


def checked_outputs(outputs: Paths, replace: bool) -> list[Path]:
    if isinstance(outputs, str | os.PathLike):
        raise InvalidInputError("outputs is one path; give a list of them")
    paths = list(map(Path, outputs))
    if len({path.resolve() for path in paths}) < len(paths):
        raise InvalidInputError("two outputs have one name; rename one")
    for path in paths:
        check_output(path, replace, [".html"])
    return paths


def is_report(path: Path) -> bool:
    return path.suffix.lower() == ".html"


def citation_cells(passage: pb.Passage) -> list[Cell]:
    heading = " > ".join(passage.headings)
    return [passage.document, passage.page or None, passage.printed_page, heading, passage.context, passage.text]


def carried_columns(names: Iterable[str], own: Iterable[str]) -> Columns:
    """A user's columns, renamed where the job has one of that name."""
    taken, renamed = {name.casefold() for name in own}, []
    for name in names:
        while name.casefold() in taken:
            name = f"input_{name}"
        taken.add(name.casefold())
        renamed.append(name)
    return dict.fromkeys(renamed, str)
