"""Figures with bootstrap intervals."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import roc_auc_score

from esgscore.errors import InvalidInputError
from esgscore_server.manifest import Figure

Array = NDArray[Any]

_RESAMPLES = 500
CALIBRATION_BINS = 10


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
    if np.isnan(value := metric(*arrays)):
        raise InvalidInputError(f"these cases hold too few labels to measure {name}")
    low, high = np.percentile([sample for sample in samples if not np.isnan(sample)] or [value], [2.5, 97.5])
    return Figure(name=name, value=round(value, 4), low=round(low, 4), high=round(high, 4))


def mean(values: Array) -> float:
    return float(values.mean())


def auc(truth: Array, scores: Array) -> float:
    return float(roc_auc_score(truth, scores)) if 0 < truth.sum() < len(truth) else np.nan


def macro_f1(truth: Array, predicted: Array) -> float:
    """Both have a column per label. As in scikit-learn, a label counts if it is ever true or predicted."""
    seen = truth.sum(0) + predicted.sum(0)
    return float(np.mean(2 * (truth & predicted).sum(0)[seen > 0] / seen[seen > 0])) if seen.any() else np.nan


def micro_f1(truth: Array, predicted: Array) -> float:
    return float(2 * (truth & predicted).sum() / seen) if (seen := truth.sum() + predicted.sum()) else np.nan


def weighted_f1(truth: Array, predicted: Array) -> float:
    seen = np.maximum(1, truth.sum(0) + predicted.sum(0))
    return float(np.average(2 * (truth & predicted).sum(0) / seen, weights=truth.sum(0)))


def calibration_error(correct: Array, confidence: Array) -> float:
    """The mean gap between confidence and the share correct, over equal-width bins."""
    gaps = np.bincount(confidence_bins(confidence).ravel(), (confidence - correct).ravel())
    return float(np.abs(gaps).sum() / confidence.size)


def confidence_bins(confidence: Array) -> Array:
    return np.asarray(np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1), dtype=int)


def likeliest(probabilities: Array) -> Array:
    """True in each row's largest column."""
    return np.asarray(np.arange(probabilities.shape[1]) == probabilities.argmax(1)[:, None])
