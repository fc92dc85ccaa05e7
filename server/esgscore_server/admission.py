"""Bounds the work that a server holds, so that the excess is refused at once and the rest stays quick."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from esgscore.checks import CORPUS_MATCHES
from esgscore.errors import OverloadedError
from esgscore.profile import TASKS as PROFILE_TASKS
from esgscore.v1 import scoring_pb2 as pb
from esgscore_server import metrics
from esgscore_server.scorer import Scorer
from esgscore_server.service import facet_tasks
from esgscore_server.tasks import CLAIMS, ESG, RELEVANCE

# Work is counted in tokens through the topic model, of which a core does several thousand a second.
WORK_PER_THREAD = 50_000
_TOKEN_BYTES, _CALL_WORK, _STORED_TOKENS = 4, 10, 100
_STUDENT_WEIGHT, _BALANCED_WEIGHT, _CLAIMS_WEIGHT = 0.1, 0.4, 3
# Up to a few sentences.
_SMALL_WORK = 500


class Admission:
    """For the event loop's thread alone.

    Small calls and large calls may each fill three quarters of the limit, so neither kind shuts the other out.
    No call counts for more than a quarter, so any call within the request limits can get in.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._held = {True: 0, False: 0}
        self._usual_seconds = 0.1
        metrics.WORK_LIMIT.set(limit)
        metrics.WORK.set_function(lambda: self.held)

    @property
    def held(self) -> int:
        return self._held[True] + self._held[False]

    @contextmanager
    def admit(self, estimate: float) -> Iterator[None]:
        small, work = estimate <= _SMALL_WORK, max(1, min(round(estimate), self._limit // 4))
        if self.held + work > self._limit or (self._held[small] + work > 0.75 * self._limit and self._held[small]):
            # By then a good part of what is held has finished.
            wait = min(max(self._usual_seconds / 4, 0.05), 2)
            raise OverloadedError(f"the server has all the work it can hold; try again in {wait:.2f} s", wait)
        self._held[small] += work
        started = time.perf_counter()
        try:
            yield
        finally:
            self._held[small] -= work
            self._usual_seconds += (time.perf_counter() - started - self._usual_seconds) / 16


def estimate_work(request: Any, size: int, scorer: Scorer) -> float:
    """From the request's size in bytes, since tokenising it is already work."""

    def weight(task: str) -> float:
        if scorer.bundle(task).manifest.student:
            return _STUDENT_WEIGHT if scorer.tier == "fast" else _BALANCED_WEIGHT
        return _CLAIMS_WEIGHT if task == CLAIMS.name else 1

    tokens, work = size / _TOKEN_BYTES, 0.0
    if isinstance(request, pb.ClassifySentenceRequest):
        work = tokens * sum(map(weight, facet_tasks(request)))
    elif isinstance(request, pb.IdentifyESGIssuesRequest):
        work = tokens * weight(ESG.name)
    elif isinstance(request, pb.ProfileDocumentsRequest):
        work = tokens * sum(map(weight, PROFILE_TASKS))
    elif isinstance(request, pb.ScoreRelevanceRequest):
        readings = len(request.themes) if scorer.bundle(RELEVANCE.name).manifest.reads_pairs else 1
        matches = len(request.themes) * (len(request.passages) or request.top_k or CORPUS_MATCHES)
        work = tokens * (1 if request.corpus else readings * weight(RELEVANCE.name)) + abs(matches) / 20
    elif isinstance(request, pb.CheckClaimRequest):
        stored = len(request.claims) * max(request.top_k, CORPUS_MATCHES) * _STORED_TOKENS if request.corpus else 0
        # Each piece of evidence is read with its claim, which is about as long.
        work = (2 * tokens + stored) * weight(CLAIMS.name)
    return _CALL_WORK + work
