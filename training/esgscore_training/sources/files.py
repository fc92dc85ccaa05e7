"""Reads the file formats that public data comes in."""

import gzip
import json
from pathlib import Path
from typing import Any

import pandas as pd


def table(path: Path, separator: str = ",", sheet: str | int = 0) -> list[Any]:
    """Rows with stripped text cells. Nothing is parsed: Namibia is "NA", and target 17.10 is not 17.1."""
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path).astype(str)
    elif path.suffix == ".xlsx":
        frame = pd.read_excel(path, sheet, dtype=str, keep_default_na=False)
    else:
        frame = pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False)
    return list(frame.apply(lambda column: column.str.strip()).itertuples(index=False))


def json_lines(path: Path) -> list[Any]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]
