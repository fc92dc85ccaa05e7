"""How a model's outputs become answers: probabilities, windows combined, labels selected, verdicts."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from esgscore_server.manifest import Description
from esgscore_server.tasks import CLAIMS, TASKS

Floats = NDArray[np.float32]
Bools = NDArray[np.bool_]
VerdictName = Literal["supports", "refutes", "not_enough_info", "disputed"]

# A claim is disputed when the weaker side holds this share of the weight. A share, unlike "any
# evidence", does not creep towards disputed as evidence and its stray errors pile up.
DISPUTED_SHARE = 0.25
# Stances are calibrated on five pieces a claim. Among a thousand, a few unrelated ones would take a side by chance.
_USUAL_PIECES, _DOUBT_GROWTH = 5, 0.25


def probabilities(outputs: Floats, model: Description) -> Floats:
    """Labels are the last axis."""
    logits = outputs * np.float32(model.calibration.scale) + np.float32(model.calibration.bias)
    total = np.logaddexp(logits, 0) if model.multi_label else np.logaddexp.reduce(logits, -1, keepdims=True)
    result: Floats = np.exp(logits - total)
    return result


def deciding_windows(windows: Floats, counts: Sequence[int], model: Description) -> NDArray[np.intp]:
    """Per text and label, the row of `windows` that speaks for the text. Text i owns `counts[i]` rows.

    Independent labels each take their best window. Labels that exclude each other all take the window
    least like the task's background label, so one alarming sentence in a long dull text still counts.
    """
    background = TASKS[model.task].background
    if model.multi_label:
        strength = windows
    elif background in model.labels:
        strength = -windows[:, [model.labels.index(background)]]
    else:
        strength = windows.max(1, keepdims=True)
    starts = np.cumsum(counts) - counts
    is_best = strength == np.maximum.reduceat(strength, starts).repeat(counts, axis=0)
    first_best = np.minimum.reduceat(np.where(is_best, np.arange(len(windows))[:, None], len(windows)), starts)
    return np.broadcast_to(first_best, (len(counts), windows.shape[1]))


def selections(chances: Floats, model: Description) -> Bools:
    if model.multi_label:
        return chances >= np.array([model.thresholds[label] for label in model.labels], dtype=np.float32)
    weighted = chances * [model.label_weights.get(label, 1) for label in model.labels]
    result: Bools = np.arange(chances.shape[-1]) == weighted.argmax(-1)[..., None]
    return result


def doubts(chances: Floats, model: Description) -> Floats:
    """Per text, how many of its labels' selections are expected to be wrong."""
    selected = selections(chances, model)
    result: Floats = np.where(selected, 1 - chances, chances if model.multi_label else 0).sum(-1)
    return result


def verdict(evidence: Floats, model: Description) -> VerdictName:
    """From each piece's probabilities. The more pieces there are, the surer one must be to count."""
    doubt = max(1, len(evidence) / _USUAL_PIECES) ** _DOUBT_GROWTH
    taken = selections(evidence * np.where(np.array(model.labels) == CLAIMS.background, doubt, 1), model)
    totals = dict(zip(model.labels, (evidence * taken).sum(0).tolist(), strict=True))
    support, refutation = totals["supports"], totals["refutes"]
    if support + refutation == 0:
        return "not_enough_info"
    if min(support, refutation) >= DISPUTED_SHARE * (support + refutation):
        return "disputed"
    return "supports" if support > refutation else "refutes"
