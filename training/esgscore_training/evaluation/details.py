"""Looks behind a figure: scores per label, and plots of confusion and calibration."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from esgscore_server.manifest import Figure
from esgscore_training.evaluation.cases import Answers
from esgscore_training.measures import CALIBRATION_BINS, Array, confidence_bins, likeliest, measure, micro_f1


class LabelScores(NamedTuple):
    label: str
    cases: int
    precision: float
    recall: float
    f1: Figure


def per_label(answers: Answers) -> Iterator[LabelScores]:
    """Each label that is ever true or selected."""
    for label, truth, selected in zip(answers.labels, answers.truth.T, answers.selected.T, strict=True):
        if truth.any() or selected.any():
            hits, f1 = (truth & selected).sum(), measure("F1", micro_f1, answers.groups, truth, selected)
            yield LabelScores(label, int(truth.sum()), hits / max(1, selected.sum()), hits / max(1, truth.sum()), f1)


def confusion(answers: Answers) -> Array:
    """True labels by selected ones, with "none" last on both sides.

    A missed label is shared among those wrongly selected in its place, so a row adds up to its label's cases.
    """

    def with_none(labels: Array) -> Array:
        return np.column_stack([labels, ~labels.any(1)])

    truth, selected = with_none(answers.truth), with_none(answers.selected)
    instead = with_none(answers.selected & ~answers.truth)
    counts = (truth & ~selected).T @ (instead / instead.sum(1, keepdims=True))
    return np.asarray(counts + np.diag((truth & selected).sum(0)))


def plot(answers: Answers, title: str, path: Path) -> None:
    from matplotlib.figure import Figure as Canvas

    counts = confusion(answers)
    shown = np.flatnonzero(counts.sum(0) + counts.sum(1))
    counts, names = counts[np.ix_(shown, shown)], np.array([*answers.labels, "none"])[shown]
    side = max(4.0, 2.5 + 0.28 * len(names))
    canvas = Canvas((side + 4.5, side), layout="constrained")
    canvas.suptitle(title)
    left, right = canvas.subplots(1, 2, width_ratios=[side - 1.5, 3.5])
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    left.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    left.set_xticks(range(len(names)), names, rotation=90, fontsize=8)
    left.set_yticks(range(len(names)), names, fontsize=8)
    left.set(title="Cases, shaded by share of the row", xlabel="Selected", ylabel="True")
    for row, column in np.argwhere(counts > 0.5):
        colour = "white" if shares[row, column] > 0.6 else "black"
        left.text(column, row, f"{counts[row, column]:.0f}", ha="center", va="center", fontsize=7, color=colour)

    confidence, correct = answers.probabilities.max(1), answers.truth[likeliest(answers.probabilities)]
    bins = confidence_bins(confidence)
    sizes = np.bincount(bins, minlength=CALIBRATION_BINS)
    said, right_share = (
        np.bincount(bins, values, len(sizes))[sizes > 0] / sizes[sizes > 0] for values in (confidence, correct)
    )
    right.plot([0, 1], [0, 1], color="grey", linewidth=0.8)
    right.scatter(said, right_share, s=10 + 400 * sizes[sizes > 0] / sizes.sum())
    right.set(title="Calibration, sized by cases", xlabel="Probability of the likeliest label", ylabel="Share correct")
    right.set_aspect("equal")
    canvas.savefig(path, dpi=120)
