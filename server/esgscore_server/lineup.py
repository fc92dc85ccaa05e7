"""The models that a server answers with, by task and tier."""

import asyncio
import threading
from collections.abc import Sequence

from esgscore.errors import ModelError, UnavailableError
from esgscore.jobs import Tier
from esgscore_server.bundle import Bundle
from esgscore_server.model import Loader, Model

# Preparing a model takes gigabytes, and a loader is not thread-safe.
_LOADING = threading.Lock()


class Lineup:
    def __init__(self, bundles: Sequence[Bundle], loader: Loader) -> None:
        self.bundles, self.loader = bundles, loader
        self._by_role = {(bundle.manifest.task, bool(bundle.manifest.student)): bundle for bundle in bundles}
        self._models: dict[int, Model] = {}
        self._arriving: dict[int, asyncio.Future[None]] = {}

    def route(self, task: str, tier: Tier) -> list[Bundle]:
        """The bundle that answers, and then any that takes what it hands on."""
        if (accurate := self._by_role.get((task, False))) is None:
            raise ModelError(f"this server has no {task} model; start it with {task} among its tasks")
        if tier == "accurate" or (student := self._by_role.get((task, True))) is None:
            return [accurate]
        enough = tier == "fast" and set(accurate.manifest.languages) <= set(student.manifest.languages)
        return [student] if enough else [student, accurate]

    def loaded(self) -> list[Bundle]:
        return [bundle for bundle in self.bundles if id(bundle) in self._models]

    def load(self, bundles: Sequence[Bundle]) -> None:
        with _LOADING:
            wanted = [bundle for bundle in bundles if id(bundle) not in self._models]
            self._models.update(zip(map(id, wanted), self.loader.load_all(wanted), strict=True))

    async def model(self, bundle: Bundle) -> Model:
        """Loads it if this is its first use: once, however many calls wait, and also if they give up."""
        if (key := id(bundle)) not in self._models:
            if key not in self._arriving:
                self._arriving[key] = asyncio.ensure_future(asyncio.to_thread(self.load, [bundle]))
                self._arriving[key].add_done_callback(lambda _: self._arriving.pop(key))
            try:
                await asyncio.shield(self._arriving[key])
            except UnavailableError as error:  # to a caller, that would mean that this server is down
                raise ModelError(str(error)) from None
        return self._models[key]
