"""A bundle, loaded and shown by its probes to answer as it was trained to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from esgscore.errors import EsgscoreError
from esgscore_server.backbone import TOKENIZER
from esgscore_server.bundle import GRAPH, Bundle, Probe, damaged
from esgscore_server.cache import Cache
from esgscore_server.decisions import Floats
from esgscore_server.engine import Engine, return_freed_memory
from esgscore_server.manifest import Manifest
from esgscore_server.settings import Device
from esgscore_server.windows import Windower

# Int8 rounding differs a little between processors. Another model's outputs differ several times as much.
PROBE_TOLERANCE = 0.12


_Shared = TypeVar("_Shared")


@dataclass(frozen=True, eq=False)
class Model:
    manifest: Manifest
    version: str
    windower: Windower
    engine: Engine

    def own(self, outputs: Floats) -> Floats:
        """Its part of the engine's outputs."""
        return outputs[:, slice(*self.manifest.student.columns)] if self.manifest.student else outputs


class Loader:
    """Models from one loader share their graphs, tokenizers and embedding tables, for as long as any is in use."""

    def __init__(self, store: Cache | None = None, device: Device = "cpu") -> None:
        self._store, self.device = store or Cache(), device
        self._in_use: WeakValueDictionary[str, Any] = WeakValueDictionary()

    def prepare(self, bundles: Sequence[Bundle]) -> None:
        for bundle in bundles:
            if not bundle.manifest.student:
                self._store.prepared(bundle, self.device)

    def load_all(self, bundles: Sequence[Bundle]) -> list[Model]:
        # Preparing takes more memory than serving, so it comes before anything is loaded.
        self.prepare(bundles)
        models = [self.load(bundle) for bundle in bundles]
        return_freed_memory()
        return models

    def load(self, bundle: Bundle) -> Model:
        model = self.load_unprobed(bundle)
        if (error := probe_error(model, bundle.probes())) > PROBE_TOLERANCE:
            raise damaged(bundle.folder, f"its answers to its probes are off by {error:.0%}")
        return model

    def load_unprobed(self, bundle: Bundle) -> Model:
        """A student is stored as it is served, so it needs no cache. It is too small to gain from a GPU."""
        manifest, cached, embeddings = bundle.manifest, self._store.folder, None
        if manifest.student:
            graph, tokenizer = ((manifest.files[name], bundle.folder / name) for name in (GRAPH, TOKENIZER))
        else:
            files = self._store.prepared(bundle, self.device)
            graph, tokenizer = ((name, cached / name) for name in (files.graph, files.tokenizer))
            if table := files.embeddings:
                embeddings = self._shared(table, lambda: np.asarray(np.load(cached / table, mmap_mode="r")))
        device = "cpu" if manifest.student else self.device
        try:
            engine = self._shared(
                f"{graph[0]} {id(embeddings)}", lambda: Engine(graph[1], embeddings, manifest, device)
            )
            windower = self._shared(tokenizer[0], lambda: Windower(tokenizer[1]))
        except EsgscoreError:
            raise
        except Exception as error:  # these libraries' errors have no common base
            raise damaged(bundle.folder, f"it does not load ({error})") from error
        return Model(manifest, bundle.version, windower, engine)

    def _shared(self, key: str, load: Callable[[], _Shared]) -> _Shared:
        if (found := self._in_use.get(key)) is None:
            found = self._in_use[key] = load()
        return cast(_Shared, found)


def probe_error(model: Model, probes: Sequence[Probe]) -> float:
    rows = [model.windower.first_row(probe.texts, model.manifest.window_tokens) for probe in probes]
    outputs = model.engine.run(rows)
    if model.manifest.reads != "towers" and model.own(outputs).shape[1] != len(model.manifest.labels):
        return np.inf
    return relative_error(outputs, [probe.outputs for probe in probes])


def relative_error(actual: ArrayLike, expected: ArrayLike) -> float:
    """The size of the difference, as a share of the size of what was expected. Never NaN."""
    if np.shape(actual) != np.shape(expected):
        return np.inf
    error = np.linalg.norm(np.subtract(actual, expected)) / np.linalg.norm(np.asarray(expected))
    return float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))
