"""Runs one of a study's models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from esgscore_export.network import Network
from esgscore_server.decisions import Floats
from esgscore_training.dataset import load_dataset
from esgscore_training.examples import Example, Source
from esgscore_training.hardware import Hardware
from esgscore_training.objectives import Classification
from esgscore_training.recipe import Recipe
from esgscore_training.sources import SOURCES
from esgscore_training.trainer import Trainer


def with_examples(source: Source, examples: Sequence[Example]) -> Source:
    return replace(source, read=lambda _: examples)


def frozen_vectors(recipe: Recipe, examples: Sequence[Example]) -> Floats:
    """The mean token of the recipe's backbone, untrained and at unit length."""
    network = Network(recipe.model.model_copy(update={"adapter": "full", "head": "towers"}), 1).eval()
    with torch.no_grad(), Hardware(network.requires_grad_(False)).autocast():
        return Classification(network, recipe.description()).outputs(examples).numpy()


def train_and_predict(
    recipe: Recipe, replaced: Mapping[str, Source], cases: Sequence[Example], folder: Path, run: Path
) -> tuple[Floats, dict[str, float]]:
    """Probabilities for `cases`, and the thresholds, after training with some sources replaced. It resumes."""
    trainer = Trainer(recipe, load_dataset(recipe, folder, {**SOURCES, **replaced}), run)
    thresholds = trainer.train().thresholds
    return trainer.predict(cases), thresholds
