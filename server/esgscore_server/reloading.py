"""Takes in changed files while serving: models, corpora, keys and certificates."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from esgscore.errors import EsgscoreError
from esgscore_server import metrics
from esgscore_server.bundle import find_bundles
from esgscore_server.corpus import open_corpora
from esgscore_server.lineup import Lineup
from esgscore_server.service import Service
from esgscore_server.settings import Settings

log = logging.getLogger(__name__)

# A cause outside the files, such as the network, may have gone by then.
_RETRY_POLLS = 30


def _state(paths: Sequence[Path]) -> list[tuple[Path, int, int, int]]:
    state = []
    for root in paths:
        with suppress(OSError):  # it is being replaced
            for path in (root, *root.glob("[!.]*"), *root.glob("[!.]*/[!.]*")):
                if path.is_file():
                    state.append((path, (stat := path.stat()).st_ino, stat.st_mtime_ns, stat.st_size))
    return sorted(state)


class Watch:
    """Make it before the files are first read, so that no change slips between."""

    def __init__(self, what: str, paths: Sequence[Path]) -> None:
        self._what, self._paths, self._loaded = what, paths, _state(paths)

    async def run(self, reload: Callable[[], None], seconds: float) -> None:
        """Reloads once changed files have stood still between two looks. On a failure, what serves stays."""
        failing, seen, since_failure = metrics.RELOAD_FAILING.labels(self._what), self._loaded, None
        while True:
            await asyncio.sleep(seconds)
            before, seen = seen, await asyncio.to_thread(_state, self._paths)
            since_failure = None if since_failure is None else since_failure + 1
            if seen == before and (seen != self._loaded or since_failure == _RETRY_POLLS):
                self._loaded = seen
                try:
                    await asyncio.to_thread(reload)
                    log.info("Reloaded the %s", self._what)
                    since_failure = None
                except Exception as error:
                    cause = error if isinstance(error, EsgscoreError | OSError) else type(error).__name__
                    log.error("Kept the old %s: %s", self._what, cause)
                    since_failure = 0
                failing.set(since_failure is not None)
                metrics.RELOADS.labels(self._what, "ok" if since_failure is None else "failed").inc()


def rolled_out(old: Service, settings: Settings) -> Service:
    """The new models are loaded, probed and so warmed beside the old, which serve on until their calls end."""
    lineup = Lineup(find_bundles(settings.models, settings.task, students=True), old.scorer.lineup.loader)
    never_needed = {bundle.version for bundle in old.scorer.lineup.bundles} - {
        bundle.version for bundle in old.scorer.lineup.loaded()
    }
    lineup.load([bundle for bundle in lineup.bundles if bundle.version not in never_needed])
    service = Service(replace(old.scorer, lineup=lineup), open_corpora(settings.corpus))
    metrics.show_models(lineup.bundles)
    return service
