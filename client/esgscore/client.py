"""The blocking client."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, Self

import grpc

from esgscore import jobs
from esgscore.connection import CHANNEL_OPTIONS, Connection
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
        self._channel = grpc.insecure_channel(self._target, CHANNEL_OPTIONS)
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
        tier: Tier = "accurate",
        language: str = "",
    ) -> list[pb.ThemeResult]:
        """Per theme, the `top_k` best passages. With 0: all of `passages`, or ten of a stored `corpus`."""
        return self._run(jobs.relate(themes, passages, corpus, filters, top_k, tier, language))

    def classify_sentences(
        self, texts: Iterable[str], *, facets: Sequence[Facet] = (), tier: Tier = "accurate", language: str = ""
    ) -> list[pb.SentenceResult]:
        """Per text, its policy topics and its sentiment, or only the `facets` named."""
        return self._run(jobs.classify(texts, facets, tier, language))

    def identify_esg_issues(
        self, texts: Iterable[str], *, tier: Tier = "accurate", language: str = ""
    ) -> list[pb.IssuesResult]:
        """Per text, the ESG issues and pillars that it discusses."""
        return self._run(jobs.identify(texts, tier, language))

    def check_claims(
        self,
        claims: Iterable[pb.Claim],
        *,
        corpus: str = "",
        filters: Filters | None = None,
        top_k: int = 0,
        tier: Tier = "accurate",
        language: str = "",
    ) -> list[pb.ClaimResult]:
        """Per claim, a verdict and the stance of its `top_k` most decisive pieces of evidence, or of all."""
        return self._run(jobs.check(claims, corpus, filters, top_k, tier, language))

    def profile_documents(
        self,
        documents: Iterable[str],
        *,
        company_names: Iterable[str] = (),
        quotes: int = 3,
        tier: Tier = "accurate",
        language: str = "",
    ) -> pb.ProfileDocumentsResponse:
        """The shares of topics, sentiments and issues in each plain text, and in all. They must fit one call."""
        [response] = self._run(jobs.profile(documents, company_names, quotes, tier, language))
        return response

    def info(self) -> pb.GetInfoResponse:
        """The server's models, labels, languages and limits."""
        self._check_open()
        try:
            info: pb.GetInfoResponse = self._stub.GetInfo(pb.GetInfoRequest(), timeout=self._timeout)
        except grpc.RpcError as error:
            raise self._explain(error) from None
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
                for call in islice(calls, self._calls_in_flight - len(running)):
                    running.append((call, method.future(call.request, timeout=self._timeout)))
                if not running:
                    return results
                job.join(results, running[0][0], running[0][1].result())
                running.popleft()
        except grpc.RpcError as error:
            raise running[0][0].renumber(self._explain(error)) from None
        finally:
            for _, future in running:
                future.cancel()
