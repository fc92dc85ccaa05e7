"""The server's core: checks a request, runs its work and decides its answers. It knows nothing of gRPC."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from esgscore.checks import check_top_k
from esgscore.jobs import Tier
from esgscore_server import decisions, metrics
from esgscore_server.batcher import Batcher
from esgscore_server.bundle import Bundle
from esgscore_server.decisions import Floats, VerdictName
from esgscore_server.language import LanguageGuard
from esgscore_server.limits import NO_LIMITS, Limits
from esgscore_server.lineup import Lineup
from esgscore_server.model import Model
from esgscore_server.scores import Indices, Ranking, Scores, decide
from esgscore_server.tasks import CLAIMS, RELEVANCE
from esgscore_server.work import Planner, Work

_Result = TypeVar("_Result")

_FEWER = "set top_k or split the request"
_FEW_TEXTS, _FEW_CHARACTERS = 16, 4000


class _Question(NamedTuple):
    """A theme with its passages, or a claim with its evidence. `place` names a text, with {} for its index."""

    query: str
    texts: Sequence[str]
    place: str


def are_few(texts: Sequence[str]) -> bool:
    return len(texts) <= _FEW_TEXTS and sum(map(len, texts)) <= _FEW_CHARACTERS


async def off_loop(texts: Sequence[str], step: Callable[[], _Result]) -> _Result:
    """Runs a step on a helper thread, unless its texts are so few that handing it over would take longer."""
    return step() if are_few(texts) else await asyncio.to_thread(step)


@dataclass(frozen=True)
class Scorer:
    """One tier of one lineup. A call keeps to one scorer, so a rollout cannot mix models within it."""

    lineup: Lineup
    languages: LanguageGuard
    batcher: Batcher
    limits: Limits
    tier: Tier = "accurate"

    def bundle(self, task: str) -> Bundle:
        """The one that is asked first."""
        return self.lineup.route(task, self.tier)[0]

    async def label(self, tasks: Sequence[str], texts: Sequence[str], language: str = "") -> list[Scores]:
        """Per task, its scores for the texts."""
        self.check_labelling(tasks, texts)
        return await self.label_any(tasks, texts, language, "texts[{}]")

    def check_labelling(self, tasks: Sequence[str], texts: Sequence[str]) -> None:
        self.limits.check_list(texts, "texts[{}]")
        self.limits.check_scores(len(texts) * sum(len(self.bundle(task).manifest.labels) for task in tasks))

    async def label_any(self, tasks: Sequence[str], texts: Sequence[str], language: str, place: str) -> list[Scores]:
        """For any number of texts within the token budget."""
        routes = [self.lineup.route(task, self.tier) for task in tasks]
        answers = await self._label([route[0] for route in routes], texts, self._planner(language), place)

        async def settle(scores: Scores, accurate: Bundle, handed: Indices) -> None:
            again = [texts[index] for index in handed.tolist()]
            scores.overrule(handed, *await self._label([accurate], again, self._planner(language, False), place))

        if settling := [
            settle(scores, route[1], handed)
            for scores, route in zip(answers, routes, strict=True)
            if route[1:] and len(handed := scores.handed_on(self.tier, route[1].manifest))
        ]:
            await asyncio.gather(*settling)
        for scores in answers:
            metrics.count_answers(scores, self.tier)
        return answers

    async def relate(
        self, themes: Sequence[str], passages: Sequence[str], top_k: int = 0, language: str = ""
    ) -> list[Ranking]:
        """Per theme, the passages best first."""
        check_top_k(top_k)
        self.limits.check_queries(themes, "themes[{}]")
        self.limits.check_list(passages, "passages[{}]")
        self.limits.check_scores(len(themes) * _kept(len(passages), top_k), _FEWER)
        questions = [_Question(theme, passages, "passages[{}]") for theme in themes]
        answers = await self._ask(RELEVANCE.name, questions, language)

        def rank(scores: Scores, foreign: str) -> Ranking:
            last = np.fromiter(map(bool, scores.unsupported), bool)
            order = np.lexsort((-scores.probabilities[:, scores.column("relevant")], last))[: top_k or None]
            return Ranking(scores.take(order), order.tolist(), foreign)

        return await off_loop([*themes, *passages], lambda: [rank(*answer) for answer in answers])

    async def check(
        self, claims: Sequence[tuple[str, Sequence[str]]], top_k: int = 0, language: str = ""
    ) -> list[tuple[VerdictName, Ranking]]:
        """Per claim and its evidence, the verdict and the most decisive evidence, in input order."""
        questions = [_Question(*claim, f"claims[{index}].evidence[{{}}]") for index, claim in enumerate(claims)]

        def check() -> None:
            check_top_k(top_k)
            self.limits.check_queries([claim for claim, _ in claims], "claims[{}].text")
            for _, evidence, place in questions:
                self.limits.check_list(evidence, place)
            self.limits.check_scores(sum(_kept(len(evidence), top_k) for _, evidence in claims), _FEWER)

        def weigh(scores: Scores, foreign: str) -> tuple[VerdictName, Ranking]:
            sides = [scores.column("supports"), scores.column("refutes")]
            chances, taken = scores.probabilities[:, sides], scores.selected[:, sides]
            decisive = np.sort(np.lexsort((-chances.max(1), ~taken.any(1)))[: top_k or None])
            verdict = decisions.verdict(scores.probabilities[scores.selected.any(1)], scores.model.manifest)
            return verdict, Ranking(scores.take(decisive), decisive.tolist(), foreign)

        await asyncio.to_thread(check)
        answers = await self._ask(CLAIMS.name, questions, language)
        return await asyncio.to_thread(lambda: [weigh(*answer) for answer in answers])

    async def embed(
        self, texts: Sequence[str], place: str, language: str = "", sentences: bool = True
    ) -> tuple[Model, Floats, Work, list[str]]:
        """The accurate two-tower model, its vector for each window, those windows, and unsupported languages."""
        model, planner = (
            await self.lineup.model(*self.lineup.route(RELEVANCE.name, "accurate")),
            self._planner(language),
        )
        work, unsupported = await off_loop(
            texts, lambda: (planner.singles(model, texts, place, sentences), planner.unsupported(model, texts))
        )
        [vectors] = await self._run(model, [work])
        return model, vectors, work, unsupported

    async def _label(
        self, bundles: Sequence[Bundle], texts: Sequence[str], planner: Planner, place: str
    ) -> list[Scores]:
        models = [await self.lineup.model(bundle) for bundle in bundles]
        works, unsupported = await off_loop(
            texts,
            lambda: (
                [planner.singles(m, texts, place) for m in models],
                [planner.unsupported(m, texts) for m in models],
            ),
        )
        # Queued together, so that the models run side by side. A student's heads share one run.
        rows = {model.engine: work.rows for model, work in zip(models, works, strict=True)}
        outputs = dict(zip(rows, await self.batcher.run(list(rows.items())), strict=True))
        return list(map(decide, models, works, [model.own(outputs[model.engine]) for model in models], unsupported))

    async def _ask(self, task: str, questions: Sequence[_Question], language: str) -> list[tuple[Scores, str]]:
        """Per question, its texts' scores and its query's unsupported language."""
        first, *accurate = self.lineup.route(task, self.tier)
        answers = await self._answer(first, questions, self._planner(language))
        doubts = {
            at: handed
            for at, (scores, foreign) in enumerate(answers)
            if accurate and len(handed := scores.handed_on(self.tier, accurate[0].manifest, foreign))
        }
        if doubts:
            # Two towers read a passage once for all themes, but only a doubtful pair takes their answer.
            shared = None if accurate[0].manifest.reads_pairs else np.unique(np.concatenate(list(doubts.values())))
            read = {at: doubtful if shared is None else shared for at, doubtful in doubts.items()}
            again = [questions[at]._replace(texts=[questions[at].texts[i] for i in read[at].tolist()]) for at in read]
            settled = await self._answer(accurate[0], again, self._planner(language, False))
            for (at, doubtful), (scores, foreign) in zip(doubts.items(), settled, strict=True):
                answers[at][0].overrule(doubtful, scores.take(np.searchsorted(read[at], doubtful)))
                answers[at] = answers[at][0], foreign
        for scores, _ in answers:
            metrics.count_answers(scores, self.tier)
        return answers

    async def _answer(
        self, bundle: Bundle, questions: Sequence[_Question], planner: Planner
    ) -> list[tuple[Scores, str]]:
        """For two towers, all questions have the same texts."""
        model, queries = await self.lineup.model(bundle), [question.query for question in questions]
        pairs = model.manifest.reads_pairs
        involved = [*queries, *(text for question in questions[: None if pairs else 1] for text in question.texts)]

        def plan() -> list[Work]:
            if pairs:
                return [planner.pairs(model, *question) for question in questions]
            themes = planner.singles(model, queries, "themes[{}]", sentences=False)
            return [themes, planner.singles(model, questions[0].texts, questions[0].place)]

        works = await off_loop(involved, plan)
        outputs = await self._run(model, works)

        def answer() -> Iterator[tuple[Scores, str]]:
            each = zip(works, outputs, strict=True) if pairs else _cosines(works, outputs)
            common = [] if pairs else planner.unsupported(model, questions[0].texts)
            for (work, output), asked, foreign in zip(
                each, questions, planner.unsupported(model, queries), strict=True
            ):
                yield decide(model, work, output, common or planner.unsupported(model, asked.texts), foreign), foreign

        return await off_loop(involved, lambda: list(answer()))

    async def _run(self, model: Model, works: Sequence[Work]) -> list[Floats]:
        [outputs] = await self.batcher.run([(model.engine, [row for work in works for row in work.rows])])
        return np.split(model.own(outputs), np.cumsum([len(work.rows) for work in works[:-1]]))

    def _planner(self, language: str, limited: bool = True) -> Planner:
        """A second reading of doubtful texts is not limited, so that a request is refused at once or never."""
        return Planner(self.limits if limited else NO_LIMITS, self.languages, language)


def _kept(count: int, top_k: int) -> int:
    return min(count, top_k or count)


def _cosines(works: Sequence[Work], vectors: Sequence[Floats]) -> Iterator[tuple[Work, Floats]]:
    """Per theme, each passage window's cosine with the nearest of the theme's windows."""
    (themes, passages), (theme_vectors, passage_vectors) = works, vectors
    for windows in np.split(theme_vectors, np.cumsum(themes.counts[:-1])):
        yield passages, (passage_vectors @ windows.T).max(1, keepdims=True)
