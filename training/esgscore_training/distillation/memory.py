"""Keeps a teacher's outputs on disk, since they cost more than all the rest of distilling."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from esgscore.table_writer import staged
from esgscore_server.decisions import Floats
from esgscore_server.windows import Row

_PART_ROWS = 2000


class OutputMemory:
    """A stopped run loses at most one part, and a changed pool pays only for its new texts."""

    def __init__(self, folder: Path, run: Callable[[list[Row]], Floats]) -> None:
        self._folder, self._run = folder, run
        self._known: dict[bytes, Floats] = {}
        for path in sorted(folder.glob("[!.]*.npz")):
            with np.load(path) as part:
                self._known.update(zip(map(bytes, part["keys"]), part["outputs"], strict=True))

    def outputs(self, rows: Sequence[Row]) -> Floats:
        keys = [hashlib.blake2b(np.array(row.tokens, np.int32).tobytes(), digest_size=12).digest() for row in rows]
        new = list({key: row for key, row in zip(keys, rows, strict=True) if key not in self._known}.items())
        for start in tqdm(range(0, len(new), _PART_ROWS), "teacher", leave=False, disable=None):
            names, part = zip(*new[start : start + _PART_ROWS], strict=True)
            outputs = self._run(list(part)).astype(np.float16)
            self._folder.mkdir(parents=True, exist_ok=True)
            with staged(self._folder / f"{names[0].hex()}.npz", replace=True) as partial, partial.open("wb") as file:
                np.savez(file, keys=np.array(names, "V12"), outputs=outputs)
            self._known.update(zip(names, outputs, strict=True))
        return np.array([self._known[key] for key in keys], np.float32)
