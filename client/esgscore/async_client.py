"""The asyncio client."""

import asyncio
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


class AsyncClient(Connection):
    """`Client` for asyncio: the same methods, awaited. Use it in an `async with` block, or await `close`."""

    def _set_up(self) -> None:
        self._opening: asyncio.Task[tuple[grpc.aio.Channel, ScoringServiceStub]] | None = None
        self._info: pb.GetInfoResponse | None = None

    async def score_relevance(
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
        return await self._run(jobs.relate(themes, passages, corpus, filters, top_k, tier, language))

    async def classify_sentences(
        self, texts: Iterable[str], *, facets: Sequence[Facet] = (), tier: Tier = "accurate", language: str = ""
    ) -> list[pb.SentenceResult]:
        return await self._run(jobs.classify(texts, facets, tier, language))

    async def identify_esg_issues(
        self, texts: Iterable[str], *, tier: Tier = "accurate", language: str = ""
    ) -> list[pb.IssuesResult]:
        return await self._run(jobs.identify(texts, tier, language))

    async def check_claims(
        self,
        claims: Iterable[pb.Claim],
        *,
        corpus: str = "",
        filters: Filters | None = None,
        top_k: int = 0,
        tier: Tier = "accurate",
        language: str = "",
    ) -> list[pb.ClaimResult]:
        return await self._run(jobs.check(claims, corpus, filters, top_k, tier, language))

    async def profile_documents(
        self,
        documents: Iterable[str],
        *,
        company_names: Iterable[str] = (),
        quotes: int = 3,
        tier: Tier = "accurate",
        language: str = "",
    ) -> pb.ProfileDocumentsResponse:
        [response] = await self._run(jobs.profile(documents, company_names, quotes, tier, language))
        return response

    async def info(self) -> pb.GetInfoResponse:
        stub = await self._stub()
        try:
            info: pb.GetInfoResponse = await stub.GetInfo(pb.GetInfoRequest(), timeout=self._timeout)
        except grpc.RpcError as error:
            raise self._explain(error) from None
        self._info = info
        return info

    async def close(self) -> None:
        self._closed = True
        if self._embedded:
            await asyncio.to_thread(self._embedded.close)
        if self._opening:
            [opened] = await asyncio.gather(self._opening, return_exceptions=True)
            if not isinstance(opened, BaseException):
                await opened[0].close(None)

    async def __aenter__(self) -> Self:
        try:
            await self._stub()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _stub(self) -> ScoringServiceStub:
        """A channel belongs to an event loop, so it is opened on first use, once for all callers."""
        self._check_open()
        self._opening = self._opening or asyncio.create_task(self._open())
        return (await asyncio.shield(self._opening))[1]

    async def _open(self) -> tuple[grpc.aio.Channel, ScoringServiceStub]:
        if self._embedded:
            self._target = await asyncio.to_thread(self._embedded.wait_for_target)
        channel = grpc.aio.insecure_channel(self._target, CHANNEL_OPTIONS)
        return channel, ScoringServiceStub(channel)

    async def _run(self, job: Job[Result]) -> list[Result]:
        method, calls = (getattr(await self._stub(), job.method), iter(job.calls(self._info or await self.info())))
        results: list[Result] = []
        running: deque[tuple[jobs.Call, Any]] = deque()
        try:
            while True:
                for call in islice(calls, self._calls_in_flight - len(running)):
                    running.append((call, method(call.request, timeout=self._timeout)))
                if not running:
                    return results
                job.join(results, running[0][0], await running[0][1])
                running.popleft()
        except grpc.RpcError as error:
            raise running[0][0].renumber(self._explain(error)) from None
        finally:
            for _, pending in running:
                pending.cancel()
