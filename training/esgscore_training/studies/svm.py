"""One SVM per label on a frozen encoder's vectors, tuned by Bayesian optimisation."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from skopt import gp_minimize
from skopt.space import Categorical, Integer, Real

from esgscore_training.measures import Array, likeliest, macro_f1

SEARCH_STEPS = 12

_SPACE = [
    Real(0.3, 100, "log-uniform"),  # C
    Real(0.2, 4, "log-uniform"),  # gamma
    Integer(2, 4),  # degree
    Categorical(["linear", "poly", "rbf"]),
]
# Of two that tie, the first wins.
_CUTS = np.linspace(0, -0.9, 19)


class FrozenSvm:
    """The ESG paper's method or, given the texts, one that goes past it.

    That one also compares texts by their character n-grams, always selects the likeliest label, and tunes
    each language's cut.
    """

    def __init__(self, vectors: Array, truth: Array, languages: Array, texts: Sequence[str] | None = None) -> None:
        self._vectors, self._truth, self._languages, self._texts = vectors, truth, languages, texts

    def select(self, train: Array, dev: Array, test: Array) -> Array:
        """The labels of the `test` rows, after tuning on `dev` and then fitting to it and `train`."""
        known = np.concatenate([train, dev])
        wording = self._wording(known)
        trials = []

        def loss(settings: list[Any]) -> float:
            margins = self._margins(settings, wording, train, dev)
            cuts, scores = {}, []
            for language in np.unique(self._languages[dev]):
                rows = self._languages[dev] == language
                tried = {
                    cut: macro_f1(self._truth[dev][rows], self._selected(margins[rows], cut))
                    for cut in (_CUTS if self._texts else [0.0])
                }
                cuts[language] = max(tried, key=tried.__getitem__)
                scores.append(tried[cuts[language]])
            trials.append((np.mean(scores), settings, cuts))
            return -float(np.mean(scores))

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The objective has been evaluated")
            gp_minimize(loss, _SPACE, n_calls=SEARCH_STEPS, n_initial_points=SEARCH_STEPS // 2, random_state=0)
        _, settings, cuts = max(trials, key=lambda trial: trial[0])
        cut = np.array([[cuts.get(language, np.mean(list(cuts.values())))] for language in self._languages[test]])
        return self._selected(self._margins(settings, wording, known, test), cut)

    def _wording(self, known: Array) -> Array | None:
        if not self._texts:
            return None
        counter = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, min_df=2, max_df=0.3)
        counts = counter.fit([self._texts[row] for row in known]).transform(self._texts)
        return np.asarray((counts @ counts.T).toarray())

    def _margins(self, settings: list[Any], wording: Array | None, fitted: Array, asked: Array) -> Array:
        cost, gamma, degree, kind = settings
        rows = np.concatenate([fitted, asked])
        # An encoder's vectors crowd into a narrow cone, which centring opens.
        vectors = normalize(self._vectors[rows] - self._vectors[fitted].mean(0))
        # One kernel serves all the labels.
        kernel = pairwise_kernels(
            vectors, vectors[: len(fitted)], str(kind), filter_params=True, gamma=gamma, degree=int(degree)
        ).astype(float)
        if wording is not None:
            kernel = kernel / kernel[0, 0] + 2 * wording[np.ix_(rows, fitted)]
        margins = np.full((len(asked), self._truth.shape[1]), -np.inf)
        for label, truth in enumerate(self._truth[fitted].T):
            if truth.any() and not truth.all():
                machine = SVC(C=cost, kernel="precomputed").fit(kernel[: len(fitted)], truth)
                margins[:, label] = machine.decision_function(kernel[len(fitted) :])
        return margins

    def _selected(self, margins: Array, cut: float | Array) -> Array:
        return np.asarray((margins > cut) | (likeliest(margins) if self._texts else False))
