"""Plots how far augmentation moves texts, before and after the selector."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from esgscore_training.distillation.augmentation import Episode


def plot_divergence(runs: Mapping[str, Sequence[Episode]], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    shortest = min(map(len, runs.values()))
    for name, field in (("all variants", "generated_divergence"), ("those kept", "kept_divergence")):
        values = [[getattr(episode, field) for episode in episodes[:shortest]] for episodes in runs.values()]
        axes.plot(range(1, shortest + 1), np.mean(values, 0), marker=".", label=name)
    axes.set(xlabel="episode", ylabel="KL divergence from the original", ylim=0)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)
