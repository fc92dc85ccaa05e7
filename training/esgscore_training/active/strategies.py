"""Ways to choose which candidates are worth a label. Each returns `count` places in `candidates`."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from sklearn.cluster import kmeans_plusplus

from esgscore_server.decisions import Floats
from esgscore_training.examples import Example
from esgscore_training.learner import Learner
from esgscore_training.measures import Array

# The diverse strategy spreads its batch over this many times as many uncertain candidates.
_SHORTLIST = 3


class Asker(Protocol):
    learner: Learner

    def committee(self, candidates: Sequence[Example]) -> Floats:
        """Probabilities by member, candidate and label."""


Strategy = Callable[[Asker, Sequence[Example], int, int], Array]


def entropy(chances: Floats, multi_label: bool) -> Array:
    """Over the last axis. Independent labels are each a yes or a no, and their entropies add up."""
    outcomes = np.concatenate([chances, 1 - chances], -1) if multi_label else chances
    return np.asarray(-(outcomes * np.log(np.maximum(outcomes, 1e-12))).sum(-1))


def disagreement(members: Floats, multi_label: bool) -> Array:
    """The members' mean divergence from their consensus: zero where all are unsure alike."""
    return np.asarray(entropy(members.mean(0), multi_label) - entropy(members, multi_label).mean(0))


def _largest(scores: Array, count: int) -> Array:
    return np.argsort(-scores, kind="stable")[:count]


def _at_random(asker: Asker, candidates: Sequence[Example], count: int, seed: int) -> Array:
    return np.random.default_rng(seed).permutation(len(candidates))[:count]


def _by_entropy(asker: Asker, candidates: Sequence[Example], count: int, seed: int) -> Array:
    return _largest(entropy(asker.learner.probabilities(candidates), asker.learner.description.multi_label), count)


def _by_committee(asker: Asker, candidates: Sequence[Example], count: int, seed: int) -> Array:
    return _largest(disagreement(asker.committee(candidates), asker.learner.description.multi_label), count)


def _diverse(asker: Asker, candidates: Sequence[Example], count: int, seed: int) -> Array:
    """Among the most uncertain, those that lie far apart, as k-means++ draws its centres."""
    shortlist = _by_entropy(asker, candidates, count * _SHORTLIST, seed)
    _, centres = kmeans_plusplus(asker.learner.vectors([candidates[at] for at in shortlist]), count, random_state=seed)
    # Identical vectors can be drawn twice; the most uncertain fill their places.
    return np.array(list(dict.fromkeys([*shortlist[centres], *shortlist]))[:count])


STRATEGIES: dict[str, Strategy] = {
    "entropy": _by_entropy,
    "committee": _by_committee,
    "diverse": _diverse,
    "random": _at_random,
}
