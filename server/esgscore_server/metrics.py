"""What the server tells Prometheus. Label values come from the server, never from a request."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from esgscore_server.bundle import Bundle

if TYPE_CHECKING:
    from esgscore_server.scores import Scores

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (
    0.0001, 0.00025, 0.0005, 0.00075, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120,
)  # fmt: skip
# So many of a call's answers show the spread of confidence as well as all would.
_SAMPLED_ANSWERS = 32

_REQUESTS = Histogram("esgscore_request_seconds", "Time to answer a call.", ["rpc", "tier", "status"], buckets=_SECONDS)
_STAGES = Histogram("esgscore_stage_seconds", "Time in one stage of a call.", ["stage", "model"], buckets=_SECONDS)
_BATCH_ROWS = Histogram("esgscore_batch_rows", "Rows in one batch.", ["model"], buckets=(1, 2, 4, 8, 16, 32, 64, 128))
_TOKENS = Counter("esgscore_tokens", "Tokens run, without padding.", ["model"])
_ANSWERS = Counter("esgscore_answers", "Texts or pairs answered.", ["task", "tier"])
_ESCALATED = Counter("esgscore_escalated", "Answers that the balanced tier took from the adapter model.", ["task"])
_SELECTED = Counter("esgscore_selected_labels", "Answers that selected a label.", ["task", "label"])
_CONFIDENCE = Histogram(
    "esgscore_confidence",
    "The likeliest label's probability, in a sample of each call's answers.",
    ["task"],
    buckets=[tenths / 10 for tenths in range(1, 10)],
)
_MODEL = Gauge("esgscore_model_info", "1 for each model served.", ["task", "model", "version"])
WORK = Gauge("esgscore_work", "Work admitted and not finished, in the tokens that the admission limit counts.")
WORK_LIMIT = Gauge("esgscore_work_limit", "The admission limit.")
HEALTHY = Gauge("esgscore_healthy", "0 once an inference thread has died or hangs.")
RELOADS = Counter("esgscore_reloads", "Attempts to take in changed files.", ["what", "result"])
RELOAD_FAILING = Gauge("esgscore_reload_failing", "1 while the files on disk are not the ones served.", ["what"])
QUEUED_ROWS = Gauge("esgscore_queued_rows", "Rows that wait for a batch.")

# Looking a series up by its labels takes longer than counting in it.
request, stage = cache(_REQUESTS.labels), cache(_STAGES.labels)
_batch_rows, _confidence = cache(_BATCH_ROWS.labels), cache(_CONFIDENCE.labels)
_tokens, _answers, _escalated, _selected = (cache(each.labels) for each in (_TOKENS, _ANSWERS, _ESCALATED, _SELECTED))


def show_models(bundles: Sequence[Bundle]) -> None:
    _MODEL.clear()
    for bundle in bundles:
        _MODEL.labels(bundle.manifest.task, bundle.manifest.id, bundle.version).set(1)


def count_batch(model: str, rows: int, tokens: int, seconds: float) -> None:
    stage("inference", model).observe(seconds)
    _batch_rows(model).observe(rows)
    _tokens(model).inc(tokens)


def count_answers(scores: "Scores", tier: str) -> None:
    manifest, answers = scores.model.manifest, len(scores.answered_by)
    _answers(manifest.task, tier).inc(answers)
    if tier == "balanced":
        _escalated(manifest.task).inc(answers - scores.answered_by.count(scores.model) * bool(manifest.student))
    counts = scores.selected.sum(0)
    for column in np.flatnonzero(counts).tolist():
        _selected(manifest.task, manifest.labels[column]).inc(int(counts[column]))
    for chance in scores.probabilities[:: 1 + answers // _SAMPLED_ANSWERS].max(1).tolist():
        _confidence(manifest.task).observe(chance)
