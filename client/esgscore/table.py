"""Writes scored sentences as CSV that a spreadsheet opens safely."""

import csv
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from esgscore.errors import InvalidInputError
from esgscore.scoring import ScoredSentence

# Per task, the column of its selected labels and the prefix of its probability columns.
_COLUMNS = {"topics": ("topics", "topic"), "sentiment": ("sentiment", "sentiment"), "esg": ("issues", "issue")}


def check_output(path: Path, replace: bool) -> None:
    if path.suffix.lower() != ".csv":
        raise InvalidInputError(f"{path}: the output is CSV; give it a name that ends in .csv")
    if path.exists() and not replace:
        raise InvalidInputError(f"{path} exists; replace it with --force, or choose another name")
    if not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise InvalidInputError(f"cannot write to the folder {path.parent}; create it, or choose another")


@contextmanager
def csv_writer(path: Path) -> Iterator[Callable[[ScoredSentence], None]]:
    """`path` appears only when every row is written, so a failed job leaves an earlier file as it was."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        # Excel reads UTF-8 only with the byte order mark.
        with partial.open("w", encoding="utf-8-sig", newline="") as file:
            writer: csv.DictWriter[str] | None = None

            def write(sentence: ScoredSentence) -> None:
                nonlocal writer
                row = _row(sentence)
                if writer is None:
                    writer = csv.DictWriter(file, list(row), quoting=csv.QUOTE_NONNUMERIC)
                    writer.writeheader()
                writer.writerow(row)

            yield write
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _row(sentence: ScoredSentence) -> dict[str, str | float]:
    row: dict[str, str | float] = {
        "file": as_text(str(sentence.file)),
        "heading": as_text(" > ".join(sentence.passage.headings)),
        "text": as_text(sentence.passage.text),
    }
    for task, scores in sentence.labels.items():
        row[_COLUMNS[task][0]] = " ".join(score.label for score in scores if score.selected)
    row["unsupported_language"] = sentence.unsupported_language
    for task, scores in sentence.labels.items():
        for score in sorted(scores, key=lambda score: score.label):
            row[f"{_COLUMNS[task][1]}_{score.label}"] = round(score.probability, 4)
    row["models"] = as_text(" ".join(f"{model.id}@{model.version}" for model in sentence.models))
    return row


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts with one of these as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
