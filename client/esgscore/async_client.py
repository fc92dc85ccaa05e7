"""The asyncio client."""

import asyncio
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
        tier: Tier | None = None,
        language: str = "",
    ) -> list[pb.ThemeResult]:
        return await self._run(jobs.relate(themes, passages, corpus, filters, top_k, tier or self.tier, language))

    async def classify_sentences(
        self, texts: Iterable[str], *, facets: Sequence[Facet] = (), tier: Tier | None = None, language: str = ""
    ) -> list[pb.SentenceResult]:
        return await self._run(jobs.classify(texts, facets, tier or self.tier, language))

    async def identify_esg_issues(
        self, texts: Iterable[str], *, tier: Tier | None = None, language: str = ""
    ) -> list[pb.IssuesResult]:
        return await self._run(jobs.identify(texts, tier or self.tier, language))

    async def check_claims(
        self,
        claims: Iterable[pb.Claim],
        *,
        corpus: str = "",
        filters: Filters | None = None,
        top_k: int = 0,
        tier: Tier | None = None,
        language: str = "",
    ) -> list[pb.ClaimResult]:
        return await self._run(jobs.check(claims, corpus, filters, top_k, tier or self.tier, language))

    async def profile_documents(
        self,
        documents: Iterable[str],
        *,
        company_names: Iterable[str] = (),
        quotes: int = 3,
        tier: Tier | None = None,
        language: str = "",
    ) -> pb.ProfileDocumentsResponse:
        [response] = await self._run(jobs.profile(documents, company_names, quotes, tier or self.tier, language))
        return response

    async def info(self) -> pb.GetInfoResponse:
        info: pb.GetInfoResponse = await self._call((await self._stub()).GetInfo, pb.GetInfoRequest())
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
        channel = self._open_channel(grpc.aio)
        return channel, ScoringServiceStub(channel)

    async def _run(self, job: Job[Result]) -> list[Result]:
        method, calls = (getattr(await self._stub(), job.method), iter(job.calls(self._info or await self.info())))
        results: list[Result] = []
        running: deque[tuple[jobs.Call, Any]] = deque()
        try:
            while True:
                for call in islice(calls, self._calls_in_flight - len(running)):
                    running.append((call, self._send(method, call.request, self._deadline())))
                if not running:
                    return results
                call, sent = running[0]
                job.join(results, call, await self._call(method, call.request, sent))
                running.popleft()
        except EsgscoreError as error:
            raise running[0][0].renumber(error) from None
        finally:
            for _, pending in running:
                pending.cancel()

    async def _call(self, method: Any, request: Message, sent: Any = None) -> Any:
        deadline, wait = self._deadline(), 0.0
        while True:
            try:
                return await (sent or self._send(method, request, deadline))
            except grpc.RpcError as error:
                await asyncio.sleep(wait := self._wait_after(error, deadline, wait))
                sent = None
