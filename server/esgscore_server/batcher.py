"""Merges rows from all callers into batches of like length, and runs them on a fixed set of threads."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import chain, groupby, islice

import numpy as np

from esgscore_server import metrics
from esgscore_server.decisions import Floats
from esgscore_server.engine import Engine
from esgscore_server.windows import Row

# How far down the queue a batch looks for rows.
_JOBS_SEARCHED = 64
# No batch takes this long, unless its thread is stuck.
_STUCK_SECONDS = 120


class _Job:
    """One caller's rows for one engine."""

    def __init__(self, engine: Engine, rows: list[Row]) -> None:
        self.engine, self.rows = engine, rows
        self.lengths = [len(row.tokens) for row in rows]
        self.waiting = sorted(range(len(rows)), key=self.lengths.__getitem__)
        self.outputs: dict[int, Floats] = {}
        self.future: Future[Floats] = Future()
        self.queued_at = time.perf_counter()

    @property
    def live(self) -> bool:
        return bool(self.waiting) and not self.future.done()


_Batch = list[tuple[_Job, int]]


class Batcher:
    """A free thread takes whatever is queued at once, so batches form only under load and nobody waits for one."""

    def __init__(self, threads: int) -> None:
        # Jobs that fit one batch, in order of arrival; and larger ones, which take turns.
        self._small: deque[_Job] = deque()
        self._large: deque[_Job] = deque()
        # Batches' worth of small jobs run since a large one had its turn.
        self._small_share = 0.0
        self._changed = threading.Condition()
        self._closed = False
        self._busy_since: dict[int, float] = {}
        self.threads = [threading.Thread(target=self._work, name="inference", daemon=True) for _ in range(threads)]
        for thread in self.threads:
            thread.start()

    def submit(self, engine: Engine, rows: list[Row]) -> Future[Floats]:
        """The engine's outputs in the order of the rows. Cancelling drops the rows that have not run."""
        job = _Job(engine, rows)
        with self._changed:
            (self._small if sum(job.lengths) <= engine.batch_tokens else self._large).append(job)
            self._changed.notify(len(rows))
        return job.future

    async def run(self, jobs: Sequence[tuple[Engine, list[Row]]]) -> list[Floats]:
        if all(sum(len(row.tokens) for row in rows) <= engine.inline_tokens for engine, rows in jobs):
            return [_infer(engine, rows, 1) for engine, rows in jobs]
        futures = [self.submit(*job) for job in jobs]
        try:
            return [await asyncio.wrap_future(future) for future in futures]
        finally:
            for future in futures:
                future.cancel()

    def queued_rows(self) -> int:
        with self._changed:
            return sum(len(job.waiting) for job in chain(self._small, self._large) if job.live)

    def healthy(self) -> bool:
        oldest = min(self._busy_since.copy().values(), default=time.monotonic())
        return all(thread.is_alive() for thread in self.threads) and time.monotonic() - oldest < _STUCK_SECONDS

    def close(self) -> None:
        """Finishes what is queued, then ends the threads."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self.threads:
            thread.join(_STUCK_SECONDS if self.healthy() else 0)

    def _work(self) -> None:
        while batch := self._next_batch():
            try:
                self._run(batch)
            except BaseException:
                _fail(batch, RuntimeError("an inference thread died"))
                raise
            del self._busy_since[threading.get_ident()], batch  # or it would keep a replaced model in memory

    def _next_batch(self) -> _Batch:
        with self._changed:
            while not (batch := self._take()) and not self._closed:
                self._changed.wait()
            if batch:
                self._busy_since[threading.get_ident()] = time.monotonic()
            return batch

    def _take(self) -> _Batch:
        """Small jobs go first, but for no more than half of the time while large ones wait."""
        _drop_finished(self._small)
        _drop_finished(self._large)
        small = bool(self._small) and (self._small_share < 1 or not self._large)
        if not (queue := self._small if small else self._large):
            return []
        engine, tokens = queue[0].engine, 0
        shortest = longest = queue[0].lengths[queue[0].waiting[-1]]
        batch: _Batch = []
        for job in islice(queue, _JOBS_SEARCHED):
            if job.engine is engine and job.live:
                fresh = len(job.waiting) == len(job.rows)
                while job.waiting and (
                    tokens + (length := job.lengths[job.waiting[-1]]) <= engine.batch_tokens or not batch
                ):
                    if min(shortest, length) < engine.like_length * max(longest, length):
                        break
                    shortest, longest, tokens = min(shortest, length), max(longest, length), tokens + length
                    batch.append((job, job.waiting.pop()))
                if fresh and len(job.waiting) < len(job.rows):
                    metrics.stage("queue", engine.name).observe(time.perf_counter() - job.queued_at)
        self._small_share = self._small_share + tokens / engine.batch_tokens if small and self._large else 0
        _drop_finished(queue)
        if not small and queue and queue[0] is batch[0][0]:
            queue.rotate(-1)
        return batch

    def _run(self, batch: _Batch) -> None:
        engine, rows = batch[0][0].engine, [job.rows[index] for job, index in batch]
        try:
            alone = len(self._busy_since) == 1 and not (self._small or self._large)
            outputs = _infer(engine, rows, len(self.threads) if alone else 1)
        except Exception as error:
            by_job = [list(own) for _, own in groupby(batch, lambda entry: entry[0])]
            if len(by_job) == 1:
                _fail(batch, error)
            else:
                for own in by_job:  # apart, so that one caller's input fails no other's
                    self._run(own)
            return
        for (job, index), output in zip(batch, outputs, strict=True):
            job.outputs[index] = output
            if len(job.outputs) == len(job.rows):
                with suppress(InvalidStateError):  # cancelled, or another thread got here too
                    job.future.set_result(np.array([job.outputs[at] for at in range(len(job.rows))]))


def _drop_finished(queue: deque[_Job]) -> None:
    while queue and not queue[0].live:
        queue.popleft()


def _infer(engine: Engine, rows: list[Row], threads: int) -> Floats:
    started = time.perf_counter()
    outputs = engine.run(rows, threads)
    metrics.count_batch(engine.name, len(rows), sum(len(row.tokens) for row in rows), time.perf_counter() - started)
    return outputs


def _fail(batch: _Batch, error: Exception) -> None:
    for job, _ in batch:
        with suppress(InvalidStateError):
            job.future.set_exception(error)
