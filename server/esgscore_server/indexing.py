"""Writes a stored corpus."""

import asyncio
import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path, PurePath
from typing import BinaryIO

from google.protobuf.json_format import MessageToDict
from tqdm import tqdm

from esgscore.analysis.inputs import Inputs, Reader
from esgscore.analysis.outputs import Outcome
from esgscore.citations import scored_text
from esgscore.errors import InvalidInputError, ModelError
from esgscore.table_reader import folded
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server import corpus
from esgscore_server.bundle import checksum, find_bundles
from esgscore_server.limits import NO_LIMITS
from esgscore_server.scorer import Scorer
from esgscore_server.staging import staged_folder
from esgscore_server.startup import open_scorer
from esgscore_server.tasks import RELEVANCE

_STEP = 1024


def index_files(
    inputs: Inputs,
    output: str | os.PathLike[str],
    *,
    models: Path | None = None,
    replace: bool = False,
    progress: bool = False,
) -> Outcome:
    """Stores the files as a corpus. Given only a corpus, it stores that one's passages anew."""
    _check_target(target := Path(output), replace)
    if len(inputs.paths) == 1 and Path(inputs.paths[0], corpus.MANIFEST).exists():
        old = corpus.Corpus(Path(inputs.paths[0]))
        passages, columns, outcome = (old.passage(at)[0] for at in range(len(old))), old.manifest.columns, Outcome()
    else:
        reader = Reader(inputs, "paragraph")
        passages = (source.citation(item) for source in reader for item in source.items)
        columns, outcome = reader.columns, Outcome(problems=reader.problems, notices=reader.notices)
    with open_scorer(find_bundles(models, [RELEVANCE.name]), NO_LIMITS) as scorer:
        counted = tqdm(passages, unit=" passages", leave=False, disable=None if progress else True, smoothing=0)
        _write(scorer, counted, columns, target, replace)
    return outcome


def _check_target(target: Path, replace: bool) -> None:
    if target.exists() and any(target.iterdir()):
        if {path.name for path in target.iterdir()} - {corpus.MANIFEST, corpus.PASSAGES, corpus.VECTORS}:
            raise InvalidInputError(f"{target} holds files that are no part of a corpus; choose another folder")
        if not replace:
            raise InvalidInputError(f"{target} exists; replace it with --force, or choose another folder")


def _write(scorer: Scorer, passages: Iterable[pb.Passage], columns: Sequence[str], target: Path, replace: bool) -> None:
    """On any failure `target` is left as it was."""
    model = scorer.bundle(RELEVANCE.name)
    if model.manifest.reads != "towers":
        raise ModelError(f"{model.manifest.id} reads pairs, so it has no vectors to store; use a two-tower model")
    if corpus.DOCUMENT in map(folded, columns):
        raise InvalidInputError(f"a filter on {corpus.DOCUMENT!r} means the file, so rename the column of that name")
    with staged_folder(target.resolve()) as staged:
        remaining = iter(passages)
        with (
            closing(sqlite3.connect(staged / corpus.PASSAGES)) as database,
            (staged / corpus.VECTORS).open("wb") as vectors,
        ):
            database.executescript(corpus.SCHEMA)
            writer = _Writer(scorer, database, vectors)
            while step := list(islice(remaining, _STEP)):
                writer.add(step)
            database.commit()
        if not writer.documents:
            raise InvalidInputError("these files hold no passage to index")
        manifest = corpus.CorpusManifest(
            model_id=model.manifest.id,
            model_version=model.version,
            documents=len(writer.documents),
            columns=list(columns),
            files={path.name: checksum(path) for path in sorted(staged.iterdir())},
        )
        (staged / corpus.MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        _check_target(target, replace)


class _Writer:
    def __init__(self, scorer: Scorer, database: sqlite3.Connection, vectors: BinaryIO) -> None:
        self._scorer, self._database, self._vectors = scorer, database, vectors
        self._texts = self._windows = self._passages = 0
        self.documents: set[str] = set()

    def add(self, passages: Sequence[pb.Passage]) -> None:
        hashes = {text: hashlib.sha256(text.encode()).digest() for text in map(scored_text, passages)}
        self._add_texts({text: digest for text, digest in hashes.items() if self._text_id(digest) is None})
        for passage in passages:
            fields = json.dumps(MessageToDict(passage, preserving_proto_field_name=True), ensure_ascii=False)
            self._insert("passages", (self._passages, self._text_id(hashes[scored_text(passage)]), fields))
            names = ((corpus.DOCUMENT, name) for name in (passage.document, PurePath(passage.document).name))
            for cell in {(folded(name), folded(value)) for name, value in (*names, *passage.columns.items())}:
                self._insert("cells", (*cell, self._passages))
            self._passages += 1
            self.documents.add(passage.document)

    def _add_texts(self, hashes: dict[str, bytes]) -> None:
        if not hashes:
            return
        _, vectors, work, languages = asyncio.run(self._scorer.embed(list(hashes), "passages[{}]"))
        self._vectors.write(vectors.astype("<f4").tobytes())
        spans = iter(work.spans)
        for digest, count, language in zip(hashes.values(), work.counts, languages, strict=True):
            self._insert("texts", (self._texts, digest, language))
            for span in islice(spans, count):
                self._insert("windows", (self._windows, self._texts, *span))
                self._windows += 1
            self._texts += 1

    def _text_id(self, digest: bytes) -> int | None:
        return next(
            (int(id_) for (id_,) in self._database.execute("SELECT id FROM texts WHERE hash = ?", [digest])), None
        )

    def _insert(self, table: str, row: tuple[object, ...]) -> None:
        self._database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
