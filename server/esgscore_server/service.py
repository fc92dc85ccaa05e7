"""The RPCs: a request in, the core's answer out as a response."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import replace
from functools import partial
from typing import get_args

from esgscore.errors import InvalidInputError
from esgscore.jobs import Tier
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server import responses
from esgscore_server.coalescer import Coalescer
from esgscore_server.corpus import Corpus, Filters
from esgscore_server.language import stated_language
from esgscore_server.limits import NO_LIMITS, Limits
from esgscore_server.profiles import DEFAULT_QUOTES, profile_documents
from esgscore_server.scorer import Scorer, are_few, off_loop
from esgscore_server.scores import Scores
from esgscore_server.search import Search
from esgscore_server.tasks import ESG, RELEVANCE, SENTIMENT, TOPICS

_FACETS = {pb.FACET_TOPIC: TOPICS.name, pb.FACET_SENTIMENT: SENTIMENT.name}


def facet_tasks(request: pb.ClassifySentenceRequest) -> list[str]:
    for index, facet in enumerate(facets := list(request.facets)):
        if facet not in _FACETS:
            raise InvalidInputError(f"facets[{index}] must be FACET_TOPIC or FACET_SENTIMENT")
    return [task for facet, task in _FACETS.items() if facet in facets or not facets]


def _filters(request: pb.ScoreRelevanceRequest | pb.CheckClaimRequest, own_texts: str) -> Filters:
    """`own_texts` names the request's field of texts to search, if it has any."""
    if request.corpus and own_texts:
        raise InvalidInputError(f"the request has both {own_texts} and a corpus; leave one out")
    if request.filters and not request.corpus:
        raise InvalidInputError("filters need a corpus; name one, or leave them out")
    return [(each.column, each.values) for each in request.filters]


class Service:
    """Each RPC is given the scorer of its request's tier."""

    def __init__(self, scorer: Scorer, corpora: Mapping[str, Corpus]) -> None:
        for corpus in corpora.values():
            corpus.check_model(*scorer.lineup.route(RELEVANCE.name, "accurate"))
        self.scorer, self._corpora = scorer, corpora
        self.scorers: dict[str, Scorer] = {tier: replace(scorer, tier=tier) for tier in get_args(Tier)}
        self._coalescers: dict[tuple[str, ...], Coalescer] = {}

    async def ScoreRelevance(self, request: pb.ScoreRelevanceRequest, scorer: Scorer) -> pb.ScoreRelevanceResponse:
        filters = _filters(request, "passages" if request.passages else "")
        if request.corpus:
            search = Search(scorer, self._corpora)
            rankings = await search.relate(request.corpus, filters, request.themes, request.top_k, request.language)
        else:
            rankings = await scorer.relate(request.themes, request.passages, request.top_k, request.language)
        few = sum(len(ranking.indices) for ranking in rankings) <= 100
        return responses.relevance(rankings) if few else await asyncio.to_thread(responses.relevance, rankings)

    async def ClassifySentence(
        self, request: pb.ClassifySentenceRequest, scorer: Scorer
    ) -> pb.ClassifySentenceResponse:
        tasks = facet_tasks(request)
        facets = dict(zip(tasks, await self._label(tasks, request, scorer), strict=True))
        return await off_loop(request.texts, lambda: responses.sentences(facets))

    async def IdentifyESGIssues(
        self, request: pb.IdentifyESGIssuesRequest, scorer: Scorer
    ) -> pb.IdentifyESGIssuesResponse:
        [scores] = await self._label([ESG.name], request, scorer)
        return await off_loop(request.texts, lambda: responses.issues(scores))

    async def CheckClaim(self, request: pb.CheckClaimRequest, scorer: Scorer) -> pb.CheckClaimResponse:
        scorer.limits.check("max_texts", len(request.claims), "claims has {} items")
        filters = _filters(request, "evidence" if any(claim.evidence for claim in request.claims) else "")
        if request.corpus:
            texts, search = [claim.text for claim in request.claims], Search(scorer, self._corpora)
            checked = await search.check(request.corpus, filters, texts, request.top_k, request.language)
        else:
            claims = [(claim.text, claim.evidence) for claim in request.claims]
            checked = await scorer.check(claims, request.top_k, request.language)
        return await asyncio.to_thread(responses.claims, checked)

    async def ProfileDocuments(
        self, request: pb.ProfileDocumentsRequest, scorer: Scorer
    ) -> pb.ProfileDocumentsResponse:
        quotes = request.quotes if request.HasField("quotes") else DEFAULT_QUOTES
        return await profile_documents(scorer, request.documents, request.company_names, quotes, request.language)

    async def GetInfo(self, request: pb.GetInfoRequest, scorer: Scorer) -> pb.GetInfoResponse:
        return responses.info(scorer, self._corpora)

    def _label(
        self, tasks: list[str], request: pb.ClassifySentenceRequest | pb.IdentifyESGIssuesRequest, scorer: Scorer
    ) -> Awaitable[list[Scores]]:
        texts = list(request.texts)
        by_students = scorer.tier == "fast" and all(scorer.bundle(task).manifest.student for task in tasks)
        # Only calls that are surely within the token budget may share one.
        if not (by_students and are_few(texts) and scorer.limits.max_tokens >= Limits.max_tokens):
            return scorer.label(tasks, texts, request.language)
        scorer.check_labelling(tasks, texts)
        if (key := (language := stated_language(request.language), *tasks)) not in self._coalescers:
            unlimited = replace(scorer, limits=NO_LIMITS)
            self._coalescers[key] = Coalescer(partial(unlimited.label_any, tasks, language=language, place="texts"))
        return self._coalescers[key].label(texts)
