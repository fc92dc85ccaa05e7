"""The folder of prepared models. Files are named by their checksum, so tasks share what is identical."""

import logging
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock
from pydantic import ValidationError

from esgscore.errors import ModelError
from esgscore_server.backbone import TOKENIZER, WEIGHTS, backbone_file
from esgscore_server.bundle import GRAPH, Bundle, checksum, damaged
from esgscore_server.engine import return_freed_memory
from esgscore_server.manifest import Record, Sha256
from esgscore_server.settings import Device

log = logging.getLogger(__name__)

# Raise this when preparing a bundle gives other files than before.
_RECIPE = 3


class Prepared(Record):
    graph: Sha256
    tokenizer: Sha256
    embeddings: Sha256 | None


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(os.environ.get("ESGSCORE_CACHE") or platformdirs.user_cache_path("esgscore"))
        self._verified: set[tuple[Path, str]] = set()

    def prepared(self, bundle: Bundle, device: Device = "cpu") -> Prepared:
        """Prepares the bundle unless that is done. A cache that is whole may be read-only."""
        if found := self.find(bundle, device):
            return found
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / "lock"):
                prepared = self.find(bundle, device) or self._prepare(bundle, device)
        except OSError as error:
            raise ModelError(
                f"cannot write prepared models to {self.folder} ({error.strerror}); "
                "set ESGSCORE_CACHE to a writable folder with 1 GB free"
            ) from error
        return_freed_memory()
        return prepared

    def find(self, bundle: Bundle, device: Device = "cpu") -> Prepared | None:
        with suppress(OSError, ValidationError):
            found = Prepared.model_validate_json(self._index(bundle, device).read_bytes())
            if all(self._intact(self.folder / name, name) for name in found.model_dump().values() if name):
                return found
        return None

    def _prepare(self, bundle: Bundle, device: Device) -> Prepared:
        from esgscore_server import graph  # a slow import, which a start from the cache is spared

        manifest = bundle.manifest
        log.info("Preparing %s for its first use", manifest.id)
        tokenizer = self._backbone_file(bundle, TOKENIZER) if manifest.backbone else bundle.folder / TOKENIZER
        weights = self._backbone_file(bundle, WEIGHTS) if manifest.backbone else None
        try:
            model, table = graph.prepare(bundle, weights, tokenizer, device)
        except OSError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise damaged(bundle.folder, f"{GRAPH} does not load ({error})") from error
        prepared = Prepared(
            graph=self._store(lambda path: path.write_bytes(model.SerializeToString())),
            tokenizer=self._store(lambda path: shutil.copyfile(tokenizer, path)),
            embeddings=None if table is None else self._store(partial(np.save, arr=table)),
        )
        self._partial.write_text(prepared.model_dump_json(), encoding="utf-8")
        self._partial.replace(self._index(bundle, device))
        return prepared

    def _backbone_file(self, bundle: Bundle, name: str) -> Path:
        backbone = bundle.manifest.backbone
        assert backbone is not None
        path = backbone_file(backbone.name, backbone.revision, name)
        if not self._intact(path, backbone.files.get(name, "")):
            raise ModelError(
                f"{path} is not the file that {bundle.manifest.id} was trained with: its checksum differs; "
                f"replace it, or delete {path.resolve()} if it is a download"
            )
        return path

    def _store(self, write: Callable[[Path], object]) -> str:
        write(self._partial)
        name = checksum(self._partial)
        if (self.folder / name).exists() and self._intact(self.folder / name, name):
            self._partial.unlink()
        else:
            self._partial.replace(self.folder / name)
        return name

    def _intact(self, path: Path, expected: str) -> bool:
        if (path, expected) not in self._verified and checksum(path) == expected:
            self._verified.add((path, expected))
        return (path, expected) in self._verified

    @property
    def _partial(self) -> Path:
        """Only the holder of the lock writes here. The suffix stops numpy from adding its own."""
        return self.folder / "partial.npy"

    def _index(self, bundle: Bundle, device: Device) -> Path:
        """New thresholds or labels need no new graph."""
        return (
            self.folder
            / f"{bundle.digest('backbone', 'files', 'precision', 'reads', 'window_tokens')}-{device}-{_RECIPE}.json"
        )
