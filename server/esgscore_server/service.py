"""The gRPC edge: requests in, responses out, and the one place where errors become status codes."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable, Mapping
from functools import wraps
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message
from google.rpc import error_details_pb2, status_pb2

from esgscore.errors import EsgscoreError, InvalidInputError
from esgscore.v1 import scoring_pb2 as pb
from esgscore.v1.scoring_pb2_grpc import ScoringServiceServicer
from esgscore_server import metrics, responses
from esgscore_server.corpus import Corpus, Filters
from esgscore_server.profiles import DEFAULT_QUOTES, profile_documents
from esgscore_server.scorer import Scorer
from esgscore_server.search import Search
from esgscore_server.tasks import ESG, SENTIMENT, TOPICS

log = logging.getLogger(__name__)

_Request = TypeVar("_Request", bound=Message)
_Response = TypeVar("_Response", bound=Message)
_Context = grpc.aio.ServicerContext[Any, Any]

_FACETS = {pb.FACET_TOPIC: TOPICS.name, pb.FACET_SENTIMENT: SENTIMENT.name}
# Up to this many texts, writing the response takes less time than handing it to a thread.
_INLINE_TEXTS = 4


def _rpc(
    handler: Callable[["Service", _Request], Awaitable[_Response]],
) -> Callable[["Service", _Request, _Context], Awaitable[_Response]]:
    @wraps(handler)
    async def call(service: "Service", request: _Request, context: _Context) -> _Response:
        started, status = time.perf_counter(), "OK"
        try:
            service.scorer.limits.check("max_request_bytes", request.ByteSize(), "the request has {} bytes")
            if getattr(request, "tier", 0) not in pb.Tier.values():
                raise InvalidInputError(f"tier must be one of {', '.join(pb.Tier.keys())}")
            return await handler(service, request)
        except asyncio.CancelledError:
            remaining = context.time_remaining()
            status = "DEADLINE_EXCEEDED" if remaining is not None and remaining <= 0 else "CANCELLED"
            raise
        except Exception as error:
            refusal = error if isinstance(error, EsgscoreError) else _internal(error)
            status = refusal.status
            await context.abort(grpc.StatusCode[status], str(refusal), _error_info(refusal))
        finally:
            metrics.REQUEST_SECONDS.labels(handler.__name__, status).observe(time.perf_counter() - started)

    return call


def _internal(error: Exception) -> EsgscoreError:
    # A library's message may quote the text that it failed on, so only the type and place are logged.
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return EsgscoreError(f"the server failed with {type(error).__name__}; its log shows where")


def _error_info(error: EsgscoreError) -> tuple[tuple[str, bytes]]:
    status = status_pb2.Status(code=grpc.StatusCode[error.status].value[0], message=str(error))
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.status, domain="esgscore"))
    return (("grpc-status-details-bin", status.SerializeToString()),)


def _filters(request: pb.ScoreRelevanceRequest | pb.CheckClaimRequest, own_texts: str) -> Filters:
    """`own_texts` names the request's field of texts to search, if it has any."""
    if request.corpus and own_texts:
        raise InvalidInputError(f"the request has both {own_texts} and a corpus; leave one out")
    if request.filters and not request.corpus:
        raise InvalidInputError("filters need a corpus; name one, or leave them out")
    return [(each.column, each.values) for each in request.filters]


async def _written(texts: int, write: Callable[[], _Response]) -> _Response:
    return write() if texts <= _INLINE_TEXTS else await asyncio.to_thread(write)


class Service(ScoringServiceServicer):
    def __init__(self, scorer: Scorer, corpora: Mapping[str, Corpus]) -> None:
        self.scorer, self._search = scorer, Search(scorer, corpora)

    @_rpc
    async def ScoreRelevance(self, request: pb.ScoreRelevanceRequest) -> pb.ScoreRelevanceResponse:
        filters = _filters(request, "passages" if request.passages else "")
        if request.corpus:
            rankings = await self._search.relate(
                request.corpus, filters, request.themes, request.top_k, request.language
            )
        else:
            rankings = await self.scorer.relate(request.themes, request.passages, request.top_k, request.language)
        return await asyncio.to_thread(responses.relevance, rankings)

    @_rpc
    async def ClassifySentence(self, request: pb.ClassifySentenceRequest) -> pb.ClassifySentenceResponse:
        for index, facet in enumerate(request.facets):
            if facet not in _FACETS:
                raise InvalidInputError(f"facets[{index}] must be FACET_TOPIC or FACET_SENTIMENT")
        tasks = [task for facet, task in _FACETS.items() if facet in request.facets or not request.facets]
        facets = dict(zip(tasks, await self.scorer.label(tasks, request.texts, request.language), strict=True))
        return await _written(len(request.texts), lambda: responses.sentences(facets))

    @_rpc
    async def IdentifyESGIssues(self, request: pb.IdentifyESGIssuesRequest) -> pb.IdentifyESGIssuesResponse:
        [scores] = await self.scorer.label([ESG.name], request.texts, request.language)
        return await _written(len(request.texts), lambda: responses.issues(scores))

    @_rpc
    async def CheckClaim(self, request: pb.CheckClaimRequest) -> pb.CheckClaimResponse:
        self.scorer.limits.check("max_texts", len(request.claims), "claims has {} items")
        filters = _filters(request, "evidence" if any(claim.evidence for claim in request.claims) else "")
        if request.corpus:
            texts = [claim.text for claim in request.claims]
            checked = await self._search.check(request.corpus, filters, texts, request.top_k, request.language)
        else:
            claims = [(claim.text, claim.evidence) for claim in request.claims]
            checked = await self.scorer.check(claims, request.top_k, request.language)
        return await asyncio.to_thread(responses.claims, checked)

    @_rpc
    async def ProfileDocuments(self, request: pb.ProfileDocumentsRequest) -> pb.ProfileDocumentsResponse:
        quotes = request.quotes if request.HasField("quotes") else DEFAULT_QUOTES
        return await profile_documents(self.scorer, request.documents, request.company_names, quotes, request.language)

    @_rpc
    async def GetInfo(self, request: pb.GetInfoRequest) -> pb.GetInfoResponse:
        return responses.info(self.scorer, self._search.corpora)
