"""Merges rows from all callers into batches of like length, and runs them on a fixed set of threads."""

import threading
import time
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

import numpy as np

from esgscore_server import metrics
from esgscore_server.decisions import Floats
from esgscore_server.model import Model
from esgscore_server.windows import Row

# Padded tokens in a batch. Larger ones fall out of the CPU's cache and keep other callers waiting.
BATCH_TOKENS = 384
# A row joins a batch if it is at least this share of the batch's width.
_LIKE_LENGTH = 0.8


class _Job:
    """One caller's rows for one model."""

    def __init__(self, model: Model, rows: list[Row]) -> None:
        self.model, self.rows = model, rows
        self.waiting = sorted(range(len(rows)), key=lambda index: len(rows[index].tokens))
        self.outputs: dict[int, Floats] = {}
        self.future: Future[Floats] = Future()
        self.queued_at = time.perf_counter()

    @property
    def next_length(self) -> int:
        return len(self.rows[self.waiting[-1]].tokens)


class Batcher:
    """A free thread takes whatever is queued at once, so batches form only under load and nobody waits for one."""

    def __init__(self, threads: int, batch_tokens: int = BATCH_TOKENS) -> None:
        self._batch_tokens = batch_tokens
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self.threads = [threading.Thread(target=self._work, name="inference", daemon=True) for _ in range(threads)]
        for thread in self.threads:
            thread.start()

    def submit(self, model: Model, rows: list[Row]) -> Future[Floats]:
        """The model's outputs in the order of the rows. Cancelling drops the rows that have not run."""
        job = _Job(model, rows)
        with self._changed:
            self._jobs.append(job)
            self._changed.notify(len(rows))
        return job.future

    def close(self) -> None:
        """Finishes what is queued, then ends the threads."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self.threads:
            thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                while not (batch := self._take()):
                    if self._closed:
                        return
                    self._changed.wait()
            self._run(batch)

    def _take(self) -> list[tuple[_Job, int]]:
        """Jobs take turns to set the batch's model and width, so a large one cannot starve a small one."""
        self._jobs = deque(job for job in self._jobs if job.waiting and not job.future.done())
        if not self._jobs:
            return []
        model, width = self._jobs[0].model, self._jobs[0].next_length
        room = max(1, self._batch_tokens // width)
        batch: list[tuple[_Job, int]] = []
        for job in (job for job in self._jobs if job.model is model):
            while len(batch) < room and job.waiting and _LIKE_LENGTH * width <= job.next_length <= width:
                if len(job.waiting) == len(job.rows):
                    metrics.QUEUE_SECONDS.labels(model.manifest.id).observe(time.perf_counter() - job.queued_at)
                batch.append((job, job.waiting.pop()))
        self._jobs.rotate(-1)
        return batch

    def _run(self, batch: list[tuple[_Job, int]]) -> None:
        model, rows = batch[0][0].model, [job.rows[index] for job, index in batch]
        name = model.manifest.id
        try:
            with metrics.INFERENCE_SECONDS.labels(name).time():
                outputs = model.engine.run(rows)
        except Exception as error:
            for job, _ in batch:
                with suppress(InvalidStateError):
                    job.future.set_exception(error)
            return
        metrics.BATCH_ROWS.labels(name).observe(len(rows))
        metrics.TOKENS.labels(name).inc(sum(len(row.tokens) for row in rows))
        for (job, index), output in zip(batch, outputs, strict=True):
            job.outputs[index] = output
            if len(job.outputs) == len(job.rows):
                with suppress(InvalidStateError):  # cancelled, or another thread got here too
                    job.future.set_result(np.stack([job.outputs[at] for at in range(len(job.rows))]))
