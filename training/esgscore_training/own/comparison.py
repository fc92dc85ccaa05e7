"""Scores a user's model beside the shipped one, on the user's dev rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from esgscore_server.decisions import selections
from esgscore_server.manifest import Figure
from esgscore_server.tasks import RELEVANCE
from esgscore_training.evaluation.cases import groups_of
from esgscore_training.examples import Example, label_matrix
from esgscore_training.learner import Learner
from esgscore_training.measures import Array, macro_f1, measure
from esgscore_training.own.gain import f1_gain
from esgscore_training.own.shipped import shipped_description, shipped_learner

# Resampling fewer groups than this says little, so their texts are resampled instead.
_LEAST_GROUPS = 10


class Comparison(NamedTuple):
    subject: str
    own: Figure
    shipped: Figure
    gain: Figure


def selected(learner: Learner, examples: Sequence[Example], labels: Sequence[str]) -> Array:
    chosen = selections(learner.probabilities(examples), learner.description)
    return chosen[:, list(map(learner.description.labels.index, labels))]


def compare_with_shipped(learner: Learner, dev: Sequence[Example]) -> Iterator[Comparison]:
    """Macro-F1. For a label that the shipped model lacks, the shipped relevance model takes its name as a theme."""
    task, groups = learner.description.task, groups_of(dev)
    if len(set(groups)) < _LEAST_GROUPS:
        groups = [example.text for example in dev]
    present = [label for label in learner.description.labels if any(label in example.labels for example in dev)]
    known = shipped_description(task).labels

    def compared(subject: str, labels: list[str], theirs: Array) -> Comparison:
        truth, ours = label_matrix(dev, labels)[0], selected(learner, dev, labels)
        own, shipped = (measure("macro-F1", macro_f1, groups, truth, chosen) for chosen in (ours, theirs))
        return Comparison(subject, own, shipped, f1_gain(groups, truth, theirs, ours))

    if shared := [label for label in present if label in known]:
        yield compared(f"labels that shipped {task} has", shared, selected(shipped_learner(task), dev, shared))
    if new := [label for label in present if label not in known]:
        pairs = [replace(example, query=label.replace("_", " ")) for example in dev for label in new]
        theirs = selected(shipped_learner(RELEVANCE.name), pairs, RELEVANCE.labels)
        yield compared("new labels, as themes of shipped relevance", new, np.reshape(theirs, (len(dev), len(new))))
