"""Loads the core from bundles."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import loky

from esgscore.jobs import Tier
from esgscore_server import metrics
from esgscore_server.batcher import Batcher
from esgscore_server.bundle import Bundle
from esgscore_server.cache import Cache
from esgscore_server.engine import choose_device
from esgscore_server.language import LanguageGuard
from esgscore_server.limits import Limits
from esgscore_server.lineup import Lineup
from esgscore_server.model import Loader
from esgscore_server.scorer import Scorer
from esgscore_server.settings import Settings


@contextmanager
def open_scorer(
    bundles: Sequence[Bundle], limits: Limits, tier: Tier = "accurate", settings: Settings | None = None
) -> Iterator[Scorer]:
    settings = settings or Settings()
    languages, lineup = LanguageGuard(), Lineup(bundles, Loader(Cache(settings.cache), choose_device(settings.device)))
    students_only = settings.preload == "students" or tier == "fast"
    lineup.load([bundle for bundle in bundles if bundle.manifest.student or not students_only])
    metrics.show_models(bundles)
    # Unlike os.cpu_count, this follows a container's CPU quota and the process's affinity.
    with closing(Batcher(settings.threads or loky.cpu_count())) as batcher:
        metrics.QUEUED_ROWS.set_function(batcher.queued_rows)
        # Handed over and not kept, so that a rollout can free its models.
        handed = [Scorer(lineup, languages, batcher, limits, tier)]
        del lineup
        yield handed.pop()
