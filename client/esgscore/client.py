"""The blocking client."""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, Self

import grpc
from google.protobuf.message import Message

from esgscore import jobs
from esgscore.connection import Connection
from esgscore.errors import EsgscoreError
from esgscore.jobs import Facet, Filters, Job, Result, Tier
from esgscore.v1 import scoring_pb2 as pb
from esgscore.v1.scoring_pb2_grpc import ScoringServiceStub


class Client(Connection):
    """Calls an esgscore server. Jobs of any size are split into calls, and results keep input order.

    Threads may share one client. Use it in a `with` block, or call `close`.
    """

    def _set_up(self) -> None:
        if self._embedded:
            self._target = self._embedded.wait_for_target()
        self._channel = self._open_channel(grpc)
        self._stub = ScoringServiceStub(self._channel)
        self._info: pb.GetInfoResponse | None = None

    def score_relevance(
        self,
        themes: Iterable[str],
        passages: Iterable[str] = (),
        *,
        corpus: str = "",
        filters: Filters | None = None,
        top_k: int = 0,
        tier: Tier | None = None,
        language: str = "",
    ) -> list[pb.ThemeResult]:
        """Per theme, the `top_k` best passages. With 0: all of `passages`, or ten of a stored `corpus`."""
        return self._run(jobs.relate(themes, passages, corpus, filters, top_k, tier or self.tier, language))

    def classify_sentences(
        self, texts: Iterable[str], *, facets: Sequence[Facet] = (), tier: Tier | None = None, language: str = ""
    ) -> list[pb.SentenceResult]:
        """Per text, its policy topics and its sentiment, or only the `facets` named."""
        return self._run(jobs.classify(texts, facets, tier or self.tier, language))

    def identify_esg_issues(
        self, texts: Iterable[str], *, tier: Tier | None = None, language: str = ""
    ) -> list[pb.IssuesResult]:
        """Per text, the ESG issues and pillars that it discusses."""
        return self._run(jobs.identify(texts, tier or self.tier, language))

    def check_claims(
        self,
        claims: Iterable[pb.Claim],
        *,
        corpus: str = "",
        filters: Filters | None = None,
        top_k: int = 0,
        tier: Tier | None = None,
        language: str = "",
    ) -> list[pb.ClaimResult]:
        """Per claim, a verdict and the stance of its `top_k` most decisive pieces of evidence, or of all."""
        return self._run(jobs.check(claims, corpus, filters, top_k, tier or self.tier, language))

    def profile_documents(
        self,
        documents: Iterable[str],
        *,
        company_names: Iterable[str] = (),
        quotes: int = 3,
        tier: Tier | None = None,
        language: str = "",
    ) -> pb.ProfileDocumentsResponse:
        """The shares of topics, sentiments and issues in each plain text, and in all. They must fit one call."""
        [response] = self._run(jobs.profile(documents, company_names, quotes, tier or self.tier, language))
        return response

    def info(self) -> pb.GetInfoResponse:
        """The server's models, labels, languages and limits."""
        self._check_open()
        info: pb.GetInfoResponse = self._call(self._stub.GetInfo, pb.GetInfoRequest())
        self._info = info
        return info

    def close(self) -> None:
        self._closed = True
        self._channel.close()
        if self._embedded:
            self._embedded.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, job: Job[Result]) -> list[Result]:
        self._check_open()
        method, calls = getattr(self._stub, job.method), iter(job.calls(self._info or self.info()))
        results: list[Result] = []
        running: deque[tuple[jobs.Call, Any]] = deque()
        try:
            while True:
                fresh = list(islice(calls, self._calls_in_flight - len(running)))
                # A lone call is made blocking, which spares it a thread.
                lone = len(fresh) == 1 and not running
                for call in fresh:
                    running.append((call, None if lone else self._send(method.future, call.request, self._deadline())))
                if not running:
                    return results
                call, sent = running[0]
                job.join(results, call, self._call(method, call.request, sent))
                running.popleft()
        except EsgscoreError as error:
            raise running[0][0].renumber(error) from None
        finally:
            for _, future in running:
                if future:
                    future.cancel()

    def _call(self, method: Any, request: Message, sent: Any = None) -> Any:
        """The response to a request, which may have been sent already. It is repeated while the server is busy."""
        deadline, wait = self._deadline(), 0.0
        while True:
            try:
                return sent.result() if sent else self._send(method, request, deadline)
            except grpc.RpcError as error:
                time.sleep(wait := self._wait_after(error, deadline, wait))
                sent = None
