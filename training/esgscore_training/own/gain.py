"""Whether one model's answers are better than another's."""

from collections.abc import Sequence

from esgscore_server.manifest import Figure
from esgscore_training.measures import Array, macro_f1, measure


def f1_gain(groups: Sequence[str], truth: Array, before: Array, after: Array) -> Figure:
    """Both are resampled together, which tells them apart far better than their own intervals do."""
    return measure("gain", lambda t, old, new: macro_f1(t, new) - macro_f1(t, old), groups, truth, before, after)
