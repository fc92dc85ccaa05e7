"""The server's core: checks a request, runs its work and decides its answers. It knows nothing of gRPC."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from esgscore.checks import check_top_k
from esgscore.errors import ModelError
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server import decisions, metrics
from esgscore_server.batcher import Batcher
from esgscore_server.decisions import Bools, Floats, VerdictName
from esgscore_server.language import LanguageGuard
from esgscore_server.limits import Limits
from esgscore_server.model import Model
from esgscore_server.tasks import CLAIMS, RELEVANCE
from esgscore_server.work import Planner, Work

_FEWER = "set top_k or split the request"


@dataclass(frozen=True)
class Scores:
    """One model's answers for a list of texts. Arrays are indexed by text, then by label."""

    model: Model
    probabilities: Floats
    selected: Bools
    spans: NDArray[np.int64]
    # Per text, its language if the model was not trained for it, else "".
    unsupported: list[str]

    def column(self, label: str) -> int:
        return self.model.manifest.labels.index(label)


@dataclass(frozen=True)
class Ranking:
    """The texts reported for one theme or claim. `indices` are their places in the request."""

    scores: Scores
    indices: list[int]
    query_unsupported: str
    # Where they come from a stored corpus; `indices` are then their places there.
    passages: Sequence[pb.Passage] = ()


class Scorer:
    def __init__(self, models: Iterable[Model], languages: LanguageGuard, batcher: Batcher, limits: Limits) -> None:
        self.models = {model.manifest.task: model for model in models}
        self.batcher, self.limits, self._languages = batcher, limits, languages

    async def label(self, tasks: Sequence[str], texts: Sequence[str], language: str = "") -> list[Scores]:
        """Per task, its scores for the texts."""

        def check() -> None:
            self.limits.check_list(texts, "texts[{}]")
            self.limits.check_scores(len(texts) * sum(len(self.model(task).manifest.labels) for task in tasks))

        return await self.label_any(tasks, texts, language, "texts[{}]", check)

    async def label_any(
        self,
        tasks: Sequence[str],
        texts: Sequence[str],
        language: str,
        place: str,
        check: Callable[[], None] | None = None,
    ) -> list[Scores]:
        """For any number of texts within the token budget. `check` runs first, off the event loop."""
        models = [self.model(task) for task in tasks]
        planner = Planner(self.limits, self._languages, language)

        def plan() -> tuple[list[Work], list[list[str]]]:
            if check:
                check()
            works = []
            for model in models:
                with metrics.TOKENISE_SECONDS.labels(model.manifest.id).time():
                    works.append(planner.singles(model, texts, place))
            return works, [planner.unsupported(model, texts) for model in models]

        works, unsupported = await asyncio.to_thread(plan)
        # Queued together, so that the models run side by side.
        running = [self._run(model, [work]) for model, work in zip(models, works, strict=True)]
        outputs = [output for [output] in await asyncio.gather(*running)]
        return list(map(decide, models, works, outputs, unsupported))

    async def relate(
        self, themes: Sequence[str], passages: Sequence[str], top_k: int = 0, language: str = ""
    ) -> list[Ranking]:
        """Per theme, the passages best first."""
        model = self.model(RELEVANCE.name)
        planner = Planner(self.limits, self._languages, language)

        def plan() -> list[Work]:
            check_top_k(top_k)
            self.limits.check_queries(themes, "themes[{}]")
            self.limits.check_list(passages, "passages[{}]")
            self.limits.check_scores(len(themes) * _kept(len(passages), top_k), _FEWER)
            with metrics.TOKENISE_SECONDS.labels(model.manifest.id).time():
                if model.manifest.reads_pairs:
                    return [planner.pairs(model, theme, passages, "passages[{}]") for theme in themes]
                return [
                    planner.singles(model, themes, "themes[{}]", sentences=False),
                    planner.singles(model, passages, "passages[{}]"),
                ]

        works = await asyncio.to_thread(plan)
        outputs = await self._run(model, works)

        def rank() -> list[Ranking]:
            per_theme = zip(works, outputs, strict=True) if model.manifest.reads_pairs else _cosines(works, outputs)
            unsupported = planner.unsupported(model, passages)
            last = np.array(unsupported) != ""
            rankings = []
            for (work, output), foreign in zip(per_theme, planner.unsupported(model, themes), strict=True):
                scores = decide(model, work, output, unsupported, foreign)
                order = np.lexsort((-scores.probabilities[:, scores.column("relevant")], last))
                rankings.append(_ranking(scores, order[: top_k or None].tolist(), foreign))
            return rankings

        return await asyncio.to_thread(rank)

    async def embed(
        self, texts: Sequence[str], place: str, language: str = "", sentences: bool = True
    ) -> tuple[Floats, Work, list[str]]:
        """The two-tower model's vector for each window, those windows, and each text's unsupported language."""
        model = self.model(RELEVANCE.name)
        planner = Planner(self.limits, self._languages, language)

        def plan() -> tuple[Work, list[str]]:
            with metrics.TOKENISE_SECONDS.labels(model.manifest.id).time():
                return planner.singles(model, texts, place, sentences), planner.unsupported(model, texts)

        work, unsupported = await asyncio.to_thread(plan)
        [vectors] = await self._run(model, [work])
        return vectors, work, unsupported

    async def check(
        self, claims: Sequence[tuple[str, Sequence[str]]], top_k: int = 0, language: str = ""
    ) -> list[tuple[VerdictName, Ranking]]:
        """Per claim and its evidence, the verdict and the most decisive evidence, in input order."""
        model = self.model(CLAIMS.name)
        planner = Planner(self.limits, self._languages, language)
        places = [f"claims[{index}].evidence[{{}}]" for index in range(len(claims))]

        def plan() -> list[Work]:
            check_top_k(top_k)
            self.limits.check_queries([claim for claim, _ in claims], "claims[{}].text")
            for (_, evidence), place in zip(claims, places, strict=True):
                self.limits.check_list(evidence, place)
            self.limits.check_scores(sum(_kept(len(evidence), top_k) for _, evidence in claims), _FEWER)
            with metrics.TOKENISE_SECONDS.labels(model.manifest.id).time():
                return [planner.pairs(model, *claim, place) for claim, place in zip(claims, places, strict=True)]

        def weigh(claim: str, evidence: Sequence[str], work: Work, output: Floats) -> tuple[VerdictName, Ranking]:
            [foreign] = planner.unsupported(model, [claim])
            scores = decide(model, work, output, planner.unsupported(model, evidence), foreign)
            sides = [scores.column("supports"), scores.column("refutes")]
            chances, taken = scores.probabilities[:, sides], scores.selected[:, sides]
            decisive = np.lexsort((-chances.max(1), ~taken.any(1)))[: top_k or None]
            verdict = decisions.verdict(scores.probabilities[scores.selected.any(1)], model.manifest)
            return verdict, _ranking(scores, sorted(decisive.tolist()), foreign)

        works = await asyncio.to_thread(plan)
        answered = zip(claims, works, await self._run(model, works), strict=True)
        return await asyncio.to_thread(lambda: [weigh(*claim, work, output) for claim, work, output in answered])

    def model(self, task: str) -> Model:
        if task not in self.models:
            raise ModelError(f"this server has no {task} model; start it with {task} among its tasks")
        return self.models[task]

    async def _run(self, model: Model, works: Sequence[Work]) -> list[Floats]:
        future = self.batcher.submit(model, [row for work in works for row in work.rows])
        return np.split(await asyncio.wrap_future(future), np.cumsum([len(work.rows) for work in works[:-1]]))


def _kept(count: int, top_k: int) -> int:
    return min(count, top_k or count)


def _cosines(works: Sequence[Work], vectors: Sequence[Floats]) -> Iterable[tuple[Work, Floats]]:
    """Per theme, each passage window's cosine with the nearest of the theme's windows."""
    (themes, passages), (theme_vectors, passage_vectors) = works, vectors
    for windows in np.split(theme_vectors, np.cumsum(themes.counts[:-1])):
        yield passages, (passage_vectors @ windows.T).max(1, keepdims=True)


def decide(model: Model, work: Work, outputs: Floats, unsupported: list[str], query_unsupported: str = "") -> Scores:
    per_window = decisions.probabilities(outputs, model.manifest)
    deciding = decisions.deciding_windows(per_window, work.counts, model.manifest)
    chances = np.take_along_axis(per_window, deciding, axis=0)
    readable = np.array([not (language or query_unsupported) for language in unsupported])
    selected = decisions.selections(chances, model.manifest) & readable[:, None]
    return Scores(model, chances, selected, np.array(work.spans)[deciding], unsupported)


def _ranking(scores: Scores, indices: list[int], query_unsupported: str) -> Ranking:
    arrays = scores.probabilities[indices], scores.selected[indices], scores.spans[indices]
    kept = Scores(scores.model, *arrays, [scores.unsupported[index] for index in indices])
    return Ranking(kept, indices, query_unsupported)
