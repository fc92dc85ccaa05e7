"""Figures with bootstrap intervals."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import roc_auc_score

Array = NDArray[Any]

_RESAMPLES = 500
_CALIBRATION_BINS = 10


class Figure(NamedTuple):
    name: str
    value: float
    low: float
    high: float


def measure(name: str, metric: Callable[..., float], groups: Sequence[str], *columns: ArrayLike) -> Figure:
    """`metric(*columns)` with its 95% interval. Rows of one group are alike, so groups are resampled whole."""
    arrays = [np.asarray(column) for column in columns]
    members = defaultdict(list)
    for row, group in enumerate(groups):
        members[group].append(row)
    rows, chance = list(members.values()), np.random.default_rng(0)
    samples = []
    for _ in range(_RESAMPLES):
        drawn = np.concatenate([rows[group] for group in chance.integers(len(rows), size=len(rows))])
        samples.append(metric(*(array[drawn] for array in arrays)))
    low, high = np.nanpercentile(samples, [2.5, 97.5])
    return Figure(name, float(metric(*arrays)), float(low), float(high))


def mean(values: Array) -> float:
    return float(values.mean())


def auc(truth: Array, scores: Array) -> float:
    return float(roc_auc_score(truth, scores)) if 0 < truth.sum() < len(truth) else np.nan


def macro_f1(truth: Array, predicted: Array) -> float:
    """Both have a column per label. As in scikit-learn, a label counts if it is ever true or predicted."""
    seen = truth.sum(0) + predicted.sum(0)
    return float(np.mean(2 * (truth & predicted).sum(0)[seen > 0] / seen[seen > 0]))


def calibration_error(correct: Array, confidence: Array) -> float:
    """The mean gap between confidence and the share correct, over equal-width bins."""
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(confidence))


def likeliest(probabilities: Array) -> Array:
    """True in each row's largest column."""
    return np.asarray(np.arange(probabilities.shape[1]) == probabilities.argmax(1)[:, None])
