"""A bundle, loaded and shown by its probes to answer as it was trained to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from esgscore_server.bundle import Bundle, Probe, damaged
from esgscore_server.cache import Cache
from esgscore_server.engine import Engine
from esgscore_server.manifest import Manifest
from esgscore_server.windows import Row, Windower

# Int8 rounding differs a little between processors. Another model's outputs differ several times as much.
PROBE_TOLERANCE = 0.12


@dataclass(frozen=True, eq=False)
class Model:
    manifest: Manifest
    version: str
    windower: Windower
    engine: Engine


class Loader:
    """Models from one loader share their tokenizers and embedding tables."""

    def __init__(self, store: Cache | None = None) -> None:
        self._store = store = store or Cache()
        self._windower = cache(lambda name: Windower(store.folder / name))
        self._embeddings = cache(lambda name: np.asarray(np.load(store.folder / name, mmap_mode="r")))

    def load_all(self, bundles: Sequence[Bundle]) -> list[Model]:
        # Preparing takes more memory than serving, so it comes before anything is loaded.
        for bundle in bundles:
            self._store.prepared(bundle)
        return [self.load(bundle) for bundle in bundles]

    def load(self, bundle: Bundle) -> Model:
        model = self.load_unprobed(bundle)
        if (error := probe_error(model, bundle.probes())) > PROBE_TOLERANCE:
            raise damaged(bundle.folder, f"its answers to its probes are off by {error:.0%}")
        return model

    def load_unprobed(self, bundle: Bundle) -> Model:
        files = self._store.prepared(bundle)
        embeddings = self._embeddings(files.embeddings) if files.embeddings else None
        engine = Engine(self._store.folder / files.graph, embeddings)
        return Model(bundle.manifest, bundle.version, self._windower(files.tokenizer), engine)


def probe_row(windower: Windower, texts: Sequence[str], window_tokens: int) -> Row:
    return windower.row(*(windower.windows(text, window_tokens)[0] for text in texts))


def probe_error(model: Model, probes: Sequence[Probe]) -> float:
    rows = [probe_row(model.windower, probe.texts, model.manifest.window_tokens) for probe in probes]
    outputs = model.engine.run(rows)
    if model.manifest.reads != "towers" and outputs.shape[1] != len(model.manifest.labels):
        return np.inf
    return relative_error(outputs, [probe.outputs for probe in probes])


def relative_error(actual: ArrayLike, expected: ArrayLike) -> float:
    """The size of the difference, as a share of the size of what was expected. Never NaN."""
    if np.shape(actual) != np.shape(expected):
        return np.inf
    error = np.linalg.norm(np.subtract(actual, expected)) / np.linalg.norm(np.asarray(expected))
    return float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))
