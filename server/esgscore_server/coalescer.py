"""Answers small calls that arrive together as one, where Python's cost per call outweighs the model's."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from esgscore_server.scores import Scores

_Waiting = tuple[Sequence[str], asyncio.Future[list[Scores]]]

_MOST_CALLS = 16
# Calls that overlap are a sign of load. gRPC hands them over one by one, so a short wait fills the next group.
_GATHERING_SECONDS = 0.002


class Coalescer:
    """One group runs at a time, and the next forms meanwhile, so a lone call waits for nothing."""

    def __init__(self, label: Callable[[Sequence[str]], Awaitable[list[Scores]]]) -> None:
        self._label = label
        self._waiting: deque[_Waiting] = deque()
        self._running: asyncio.Task[None] | None = None

    def label(self, texts: Sequence[str]) -> Awaitable[list[Scores]]:
        answer: asyncio.Future[list[Scores]] = asyncio.get_running_loop().create_future()
        self._waiting.append((texts, answer))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        return answer

    async def _run(self) -> None:
        while self._waiting:
            taken = (self._waiting.popleft() for _ in range(min(len(self._waiting), _MOST_CALLS)))
            if group := [call for call in taken if not call[1].done()]:
                await self._answer(group)
            if 0 < len(self._waiting) < _MOST_CALLS:
                await asyncio.sleep(_GATHERING_SECONDS)

    async def _answer(self, group: Sequence[_Waiting]) -> None:
        try:
            answers = await self._label([text for texts, _ in group for text in texts])
        except Exception as error:
            if len(group) == 1 and not group[0][1].done():
                group[0][1].set_exception(error)
            for call in group if len(group) > 1 else ():  # apart, so that one caller's input fails no other's
                await self._answer([call])
            return
        start = 0
        for texts, answer in group:
            if not answer.done():
                answer.set_result([scores.part(start, start + len(texts)) for scores in answers])
            start += len(texts)
