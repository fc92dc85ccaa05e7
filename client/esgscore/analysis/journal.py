"""Keeps a job's answers by text hash, so that a repeated text is scored once and a killed job resumes."""

import hashlib
import sqlite3
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from esgscore.errors import InvalidInputError
from esgscore.profile import Answer

_FORMAT_VERSION = 1


class Journal:
    """It holds no text. With no path it lasts only as long as the job."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._database = sqlite3.connect(path or "", timeout=0)
        try:
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS answers"
                "(key BLOB PRIMARY KEY, probabilities BLOB, selected BLOB, language TEXT, models TEXT); COMMIT;"
            )
        except sqlite3.DatabaseError as error:
            self._database.close()
            busy = error.sqlite_errorname == "SQLITE_BUSY"
            cause = "another job is writing this output; wait for it" if busy else f"{error}; delete it to start afresh"
            raise InvalidInputError(f"{path}: {cause}") from None

    @staticmethod
    def key(settings: str, text: str) -> bytes:
        """`settings` is whatever else decides the answer, so that a job resumed with others reuses nothing."""
        return hashlib.blake2b(f"{_FORMAT_VERSION} {settings}\n{text}".encode(), digest_size=16).digest()

    def __contains__(self, key: bytes) -> bool:
        return self._database.execute("SELECT 1 FROM answers WHERE key = ?", [key]).fetchone() is not None

    def __getitem__(self, key: bytes) -> Answer:
        _, chances, selected, *rest = self._database.execute("SELECT * FROM answers WHERE key = ?", [key]).fetchone()
        return Answer(np.frombuffer(chances, "<f4"), np.frombuffer(selected, bool), *rest)

    def add(self, answers: Iterable[tuple[bytes, Answer]]) -> None:
        rows = ((key, p.astype("<f4").tobytes(), s.tobytes(), *rest) for key, (p, s, *rest) in answers)
        with self._database:
            self._database.executemany("INSERT INTO answers VALUES (?, ?, ?, ?, ?)", rows)

    def close(self, finished: bool) -> None:
        worthless = finished or self._database.execute("SELECT 1 FROM answers").fetchone() is None
        self._database.close()
        if worthless and self._path:
            self._path.unlink()
