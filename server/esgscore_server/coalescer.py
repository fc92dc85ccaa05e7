"""Answers small calls that arrive together as one, where Python's cost per call outweighs the model's."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from esgscore_server.scores import Scores

_Waiting = tuple[Sequence[str], asyncio.Future[list[Scores]]]

_MOST_CALLS = 16
# gRPC hands calls over one by one, so only waiting shows whether more are on their way.
_GATHERING_SECONDS = 0.005
_MOST_UNWAITED = 255


class Coalescer:
    """A group waits a moment to fill. Where that brings no second call, ever more calls go without waiting."""

    def __init__(self, label: Callable[[Sequence[str]], Awaitable[list[Scores]]]) -> None:
        self._label = label
        self._waiting: list[_Waiting] = []
        self._unwaited = self._back_off = 0
        self._timer: asyncio.TimerHandle | None = None
        # The event loop holds its tasks only weakly.
        self._running: set[asyncio.Task[None]] = set()

    def label(self, texts: Sequence[str]) -> Awaitable[list[Scores]]:
        if self._unwaited:
            self._unwaited -= 1
            return self._label(texts)
        loop = asyncio.get_running_loop()
        self._waiting.append((texts, answer := loop.create_future()))
        if len(self._waiting) == _MOST_CALLS:
            self._start()
        elif len(self._waiting) == 1:
            self._timer = loop.call_later(_GATHERING_SECONDS, self._start)
        return answer

    def _start(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._unwaited = self._back_off = min(2 * self._back_off + 1, _MOST_UNWAITED) if len(self._waiting) == 1 else 0
        group, self._waiting = [call for call in self._waiting if not call[1].done()], []
        if group:
            self._running.add(task := asyncio.create_task(self._answer(group)))
            task.add_done_callback(self._running.discard)

    async def _answer(self, group: Sequence[_Waiting]) -> None:
        try:
            answers = await self._label([text for texts, _ in group for text in texts])
        except Exception as error:
            if len(group) > 1:
                for call in group:  # apart, so that one caller's input fails no other's
                    await self._answer([call])
            elif not group[0][1].done():
                group[0][1].set_exception(error)
            return
        start = 0
        for texts, answer in group:
            if not answer.done():
                answer.set_result([scores.part(start, start + len(texts)) for scores in answers])
            start += len(texts)
