"""Loads the core from bundles."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import loky

from esgscore_server import metrics
from esgscore_server.batcher import Batcher
from esgscore_server.bundle import Bundle
from esgscore_server.language import LanguageGuard
from esgscore_server.limits import Limits
from esgscore_server.model import Loader
from esgscore_server.scorer import Scorer


@contextmanager
def open_scorer(bundles: Sequence[Bundle], limits: Limits, threads: int | None = None) -> Iterator[Scorer]:
    with ThreadPoolExecutor(1) as pool:
        languages = pool.submit(LanguageGuard)
        models = Loader().load_all(bundles)
    for model in models:
        metrics.MODEL.labels(model.manifest.task, model.manifest.id, model.version).set(1)
    # Unlike os.cpu_count, this follows a container's CPU quota and the process's affinity.
    with closing(Batcher(threads or loky.cpu_count())) as batcher:
        yield Scorer(models, languages.result(), batcher, limits)
