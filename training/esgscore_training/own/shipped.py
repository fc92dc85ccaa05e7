"""Turns a shipped bundle back into a network that can learn."""

import onnx
import torch
from torch import Tensor

from esgscore_export.network import ADAPTER
from esgscore_server.bundle import GRAPH, SHIPPED, read_bundle
from esgscore_server.manifest import Description
from esgscore_training.learner import Learner
from esgscore_training.recipe import Recipe, read_recipe

# What export renames LoRA's factors to.
_GRAPH_NAMES = {f"loras.{ADAPTER}.lora_A": "down", f"loras.{ADAPTER}.lora_B": "up"}


def shipped_description(task: str) -> Description:
    return read_bundle(SHIPPED / task).manifest.description()


def shipped_learner(task: str) -> Learner:
    """The shipped model as it is."""
    learner = from_shipped(read_recipe(task))
    learner.description = shipped_description(task)
    return learner


def from_shipped(recipe: Recipe) -> Learner:
    """The recipe's network, with the shipped adapter, and the shipped head for the labels that they share."""
    learner, shipped = Learner(recipe), shipped_description(recipe.task)
    labels, weights, stored = learner.description.labels, learner.network.tuned_weights(), _stored(recipe.task)
    for name, weight in weights.items():
        graph_name = name
        for own, exported in _GRAPH_NAMES.items():
            graph_name = graph_name.replace(own, exported)
        if name.startswith("head."):
            for label in set(labels) & set(shipped.labels):
                weight[labels.index(label)] = stored[name][shipped.labels.index(label)]
        else:
            weight.copy_(stored[graph_name])
    learner.network.load_tuned_weights(weights)
    learner.new_labels = [label for label in labels if label not in shipped.labels]
    if not learner.new_labels and learner.description.multi_label == shipped.multi_label:
        thresholds = {label: shipped.thresholds[label] for label in learner.description.thresholds}
        learner.description = learner.description.model_copy(
            update={"calibration": shipped.calibration, "thresholds": thresholds}
        )
    return learner


def _stored(task: str) -> dict[str, Tensor]:
    tensors = onnx.load(SHIPPED / task / GRAPH, load_external_data=False).graph.initializer
    return {t.name.removesuffix(".half"): torch.tensor(onnx.numpy_helper.to_array(t)) for t in tensors if t.raw_data}
