"""A stored corpus: passages with their sources, and the relevance model's vectors. docs/corpora.md has the format."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from esgscore.errors import InvalidInputError, ModelError
from esgscore.table_reader import folded
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server.bundle import Bundle, checksum
from esgscore_server.decisions import Floats
from esgscore_server.manifest import Record, Sha256

FORMAT_VERSION = 1
MANIFEST, PASSAGES, VECTORS = "corpus.json", "passages.sqlite", "vectors.f32"
DOCUMENT = "document"

# A text is stored once, however many passages have it. Its windows are consecutive rows of the vectors.
SCHEMA = """
    CREATE TABLE texts (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, unsupported_language TEXT);
    CREATE TABLE windows (id INTEGER PRIMARY KEY, text_id INTEGER, start INTEGER, end INTEGER);
    CREATE TABLE passages (id INTEGER PRIMARY KEY, text_id INTEGER, passage TEXT);
    CREATE TABLE cells (name TEXT, folded TEXT, passage_id INTEGER, PRIMARY KEY (name, folded, passage_id))
        WITHOUT ROWID;
"""

Indices = NDArray[np.intp]
# Column name and the values that it may have.
Filters = Sequence[tuple[str, Sequence[str]]]


class CorpusManifest(Record):
    format_version: int = FORMAT_VERSION
    model_id: str
    model_version: str
    documents: int
    columns: list[str]
    files: dict[str, Sha256]


class Corpus:
    """Thread-safe."""

    def __init__(self, folder: Path) -> None:
        self.name, self._folder = folder.resolve().name, folder
        self.manifest = _read_manifest(folder)
        for name in (PASSAGES, VECTORS):
            if not (folder / name).is_file() or checksum(folder / name) != self.manifest.files.get(name):
                raise _damaged(folder, f"{name} is missing or does not match its checksum")
        address = f"{(folder / PASSAGES).resolve().as_uri()}?immutable=1"
        self._database, self._lock = sqlite3.connect(address, uri=True, check_same_thread=False), threading.Lock()
        self._text_of = self._numbers("SELECT text_id FROM passages ORDER BY id")
        self._first_passages = np.unique(self._text_of, return_index=True)[1]
        owners = self._numbers("SELECT text_id FROM windows ORDER BY id")
        self._bounds = np.searchsorted(owners, np.arange(len(self._first_passages) + 1))
        self._foreign = self._numbers("SELECT unsupported_language != '' FROM texts ORDER BY id").astype(bool)
        self._vectors = np.asarray(np.memmap(folder / VECTORS, "<f4", "r")).reshape(len(owners), -1)

    def __len__(self) -> int:
        return len(self._text_of)

    def check_model(self, model: Bundle) -> None:
        if model.version != self.manifest.model_version:
            raise ModelError(
                f"the corpus {self._folder} was indexed by {self.manifest.model_id}@{self.manifest.model_version}, "
                f"not {model.manifest.id}@{model.version}; renew it with `esgscore index {self._folder} -o "
                f"{self._folder} --force`"
            )

    def candidates(self, filters: Filters) -> Indices:
        """The passages that pass the filters; of those with one text, the first."""
        if not filters:
            return self._first_passages
        passing = np.ones(len(self), bool)
        for index, (column, values) in enumerate(filters):
            if folded(column) not in map(folded, [DOCUMENT, *self.manifest.columns]):
                columns = ", ".join([DOCUMENT, *self.manifest.columns])
                raise InvalidInputError(f"filters[{index}] names no column of the corpus; choose from {columns}")
            chosen = np.zeros(len(self), bool)
            for place, value in enumerate(values):
                query = "SELECT passage_id FROM cells WHERE name = ? AND folded = ?"
                if not len(found := self._numbers(query, folded(column), folded(value))):
                    raise InvalidInputError(f"no passage has filters[{index}].values[{place}]; check its spelling")
                chosen[found] = True
            passing &= chosen
        if not len(rows := np.flatnonzero(passing)):
            raise InvalidInputError("no passage passes all the filters; loosen one")
        return rows[np.sort(np.unique(self._text_of[rows], return_index=True)[1])]

    def nearest(
        self, queries: Sequence[Floats], candidates: Indices, count: int
    ) -> Iterator[tuple[Indices, Floats, Indices]]:
        """Per query, given as its windows' vectors: the best passages, their cosines and their best windows."""
        texts = self._text_of[candidates]
        # Cosines span 2, so this puts unsupported languages last.
        handicap = 3 * self._foreign[texts].astype(np.float32)
        for start in range(0, len(queries), 32):
            group = queries[start : start + 32]
            products = np.concatenate(group) @ self._vectors.T
            for own in np.split(products, np.cumsum([len(windows) for windows in group[:-1]])):
                per_window = own.max(0)
                cosines = np.maximum.reduceat(per_window, self._bounds[:-1])[texts]
                ranks = handicap - cosines
                best = np.argpartition(ranks, count)[:count] if count < len(ranks) else np.arange(len(ranks))
                best = best[np.lexsort((best, ranks[best]))]
                ends = zip(self._bounds[texts[best]], self._bounds[texts[best] + 1], strict=True)
                yield (
                    candidates[best],
                    cosines[best],
                    np.array([a + per_window[a:b].argmax() for a, b in ends], np.intp),
                )

    def passage(self, index: int) -> tuple[pb.Passage, str]:
        """With its language, if the model that indexed it was not trained for that."""
        query = (
            "SELECT passage, unsupported_language FROM passages JOIN texts ON texts.id = text_id WHERE passages.id = ?"
        )
        with self._lock:
            fields, language = self._database.execute(query, [index]).fetchone()
        return pb.Passage(**json.loads(fields)), language

    def span(self, window: int) -> tuple[int, int]:
        with self._lock:
            start, end = self._database.execute("SELECT start, end FROM windows WHERE id = ?", [window]).fetchone()
        return start, end

    def _numbers(self, query: str, *values: str) -> Indices:
        with self._lock:
            return np.fromiter((number for (number,) in self._database.execute(query, values)), np.intp)


def open_corpora(folders: Sequence[Path]) -> Mapping[str, Corpus]:
    corpora: dict[str, Corpus] = {}
    for corpus in map(Corpus, folders):
        if corpora.setdefault(corpus.name, corpus) is not corpus:
            raise InvalidInputError(f"two corpora are named {corpus.name}; rename one folder")
    return corpora


def _damaged(folder: Path, cause: str) -> ModelError:
    return ModelError(f"the corpus {folder} is damaged: {cause}; copy it again, or index its documents anew")


def _read_manifest(folder: Path) -> CorpusManifest:
    if not (folder / MANIFEST).is_file():
        raise InvalidInputError(f"{folder} is no corpus: it has no {MANIFEST}; make one with `esgscore index`")
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(fields, dict) and (version := fields.get("format_version")) != FORMAT_VERSION:
            raise ModelError(
                f"the corpus {folder} has format version {version}, and this esgscore reads {FORMAT_VERSION}; "
                "upgrade esgscore"
            )
        return CorpusManifest.model_validate(fields)
    except (ValidationError, ValueError):
        raise _damaged(folder, f"{MANIFEST} is invalid") from None
