"""Relevance and claims against stored corpora."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from esgscore.checks import CORPUS_MATCHES, check_top_k
from esgscore.citations import scored_text
from esgscore.errors import InvalidInputError
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server.corpus import Corpus, Filters
from esgscore_server.decisions import VerdictName
from esgscore_server.limits import SCORE_BYTES
from esgscore_server.scorer import Scorer
from esgscore_server.scores import Ranking, decide
from esgscore_server.work import Work

_FEWER = "lower top_k or split the request"


class Search:
    """A corpus holds the accurate model's vectors, so that model searches it in every tier."""

    def __init__(self, scorer: Scorer, corpora: Mapping[str, Corpus]) -> None:
        self._scorer, self._corpora = scorer, corpora

    async def relate(
        self, name: str, filters: Filters, themes: Sequence[str], top_k: int, language: str, place: str = "themes[{}]"
    ) -> list[Ranking]:
        """Per theme, the corpus's best passages."""
        limits, count = self._scorer.limits, top_k or CORPUS_MATCHES
        if (corpus := self._corpora.get(name)) is None:
            have = f"choose from {', '.join(self._corpora)}" if self._corpora else "start it with --corpus"
            raise InvalidInputError(f"this server has no corpus of that name; {have}")
        check_top_k(top_k)
        limits.check_queries(themes, place)
        limits.check_scores(len(themes) * min(count, len(corpus)), _FEWER)
        limits.check("max_texts", sum(len(values) for _, values in filters), "filters have {} values")
        if empty := [index for index, (_, values) in enumerate(filters) if not values]:
            raise InvalidInputError(f"filters[{empty[0]}].values is empty; give at least one")
        candidates = await asyncio.to_thread(corpus.candidates, filters)
        model, vectors, work, foreign = await self._scorer.embed(themes, place, language, sentences=False)

        def rank() -> list[Ranking]:
            rankings, size = [], 0
            nearest = corpus.nearest(np.split(vectors, np.cumsum(work.counts[:-1])), candidates, count)
            for (indices, cosines, windows), theme_language in zip(nearest, foreign, strict=True):
                found = [corpus.passage(index) for index in indices.tolist()]
                passages = [passage for passage, _ in found]
                size += sum(1 + passage.ByteSize() // SCORE_BYTES for passage in passages)
                limits.check_scores(size, _FEWER)
                best = Work([], [1] * len(found), list(map(corpus.span, windows.tolist())))
                scores = decide(model, best, cosines[:, None], [tongue for _, tongue in found], theme_language)
                rankings.append(_cited(Ranking(scores, indices.tolist(), theme_language), passages))
            return rankings

        return await asyncio.to_thread(rank)

    async def check(
        self, name: str, filters: Filters, claims: Sequence[str], top_k: int, language: str
    ) -> list[tuple[VerdictName, Ranking]]:
        """Each claim against the passages most relevant to it."""
        check_top_k(top_k)
        retrieved = await self.relate(name, filters, claims, max(top_k, CORPUS_MATCHES), language, "claims[{}].text")
        asked = [
            (claim, list(map(scored_text, found.passages))) for claim, found in zip(claims, retrieved, strict=True)
        ]
        checked = []
        for found, (verdict, ranking) in zip(retrieved, await self._scorer.check(asked, top_k, language), strict=True):
            in_corpus = replace(ranking, indices=[found.indices[index] for index in ranking.indices])
            checked.append((verdict, _cited(in_corpus, [found.passages[index] for index in ranking.indices])))
        return checked


def _cited(ranking: Ranking, passages: Sequence[pb.Passage]) -> Ranking:
    """Spans count in the text that was scored, which starts with the passage's context."""
    leads = np.array([len(scored_text(passage)) - len(passage.text) for passage in passages], np.int64)
    spans = np.maximum(ranking.scores.spans - leads[:, None, None], 0)
    return replace(ranking, scores=replace(ranking.scores, spans=spans), passages=passages)
