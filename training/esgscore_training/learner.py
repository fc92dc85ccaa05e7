"""A network on its device: one step of learning, its answers, and their calibration. Every training loop uses it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from adapters.methods.prefix_tuning import PrefixTuning
from torch import Tensor, nn

from esgscore_export.network import Network
from esgscore_server.decisions import Floats, probabilities
from esgscore_server.manifest import Calibration
from esgscore_training.calibration import best_threshold, fit_calibration
from esgscore_training.examples import Example, label_matrix
from esgscore_training.hardware import Hardware
from esgscore_training.objectives import Classification, JudgedTowers, TwoTowers
from esgscore_training.recipe import Recipe

# A new head starts from nothing, so it learns faster than the rest.
_HEAD_SPEED_UP, _LEAST_HEAD_RATE = 5, 2e-3


class Learner:
    def __init__(self, recipe: Recipe, links: Sequence[Example] = (), network: Network | None = None) -> None:
        """`links` are all the training examples, for two towers that take every other pair for irrelevant."""
        self.recipe, self.description = recipe, recipe.description()
        self.network = (network or Network(recipe.model, len(self.description.labels))).eval()
        self.hardware = Hardware(self.network)
        _share_prefixes(self.network)
        # Those that the head has yet to meet.
        self.new_labels = list(self.description.labels)
        self.objective: Classification
        if self.description.reads != "towers":
            self.objective = Classification(self.network, self.description)
        elif recipe.judged_pairs:
            self.objective = JudgedTowers(self.network, self.description)
        else:
            self.objective = TwoTowers(self.network, self.description, links)

    def start_new_labels(self, examples: Sequence[Example]) -> None:
        """Starting at each label's frequency spares the adapter from having to learn that most are absent."""
        if isinstance(head := self.network.head, nn.Linear) and self.new_labels:
            shares = torch.from_numpy(label_matrix(examples, self.new_labels)[0].mean(0)).float()
            columns = list(map(self.description.labels.index, self.new_labels))
            head.bias.data[columns] = shares.logit(eps=1e-3).to(self.hardware.device)

    def new_optimiser(self) -> torch.optim.Optimizer:
        adapter = [weight for weight in self.network.backbone.parameters() if weight.requires_grad]
        return torch.optim.AdamW([{"params": adapter}, {"params": list(self.network.head.parameters())}], fused=True)

    def step(
        self, optimiser: torch.optim.Optimizer, batch: Sequence[Example], share_done: float, pace: float = 1
    ) -> float:
        """Learns from one batch, and returns its loss. `pace` multiplies the learning rates."""
        rate = self.recipe.schedule.learning_rate
        for group, peak in zip(
            optimiser.param_groups, (rate, max(rate * _HEAD_SPEED_UP, _LEAST_HEAD_RATE)), strict=True
        ):
            group["lr"] = pace * peak * rate_at(share_done)
        self._set_dropout(self.recipe.schedule.dropout)
        with self.hardware.autocast():
            loss = self.objective.loss(batch)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_([weight for group in optimiser.param_groups for weight in group["params"]], 1.0)
        optimiser.step()
        return loss.item()

    def outputs(self, examples: Sequence[Example]) -> Tensor:
        with self._answering():
            return self.objective.outputs(examples)

    def probabilities(self, examples: Sequence[Example]) -> Floats:
        return probabilities(self.outputs(examples).numpy(), self.description)

    def vectors(self, examples: Sequence[Example]) -> Floats:
        with self._answering():
            return self.objective.vectors(examples).numpy()

    def calibrate(self, dev: Sequence[Example], outputs: Tensor) -> None:
        """Fits the description's calibration and, unless the recipe names one, its threshold."""
        truth, judged = label_matrix(dev, self.description.labels)
        multi_label = self.description.multi_label
        fitted = fit_calibration(outputs, torch.from_numpy(truth), torch.from_numpy(judged), multi_label)
        calibration = Calibration(**{name: round(value / self.recipe.temperature, 4) for name, value in fitted})
        description = self.description.model_copy(update={"calibration": calibration})
        if multi_label and self.recipe.threshold is None:
            threshold = best_threshold(probabilities(outputs.numpy(), description)[judged], truth[judged])
            description = description.model_copy(update={"thresholds": dict.fromkeys(description.labels, threshold)})
        self.description = description

    def _set_dropout(self, on: bool) -> None:
        if self.network.training != on:  # walking every module costs as much as a small batch
            self.network.train(on)

    @contextmanager
    def _answering(self) -> Iterator[None]:
        self._set_dropout(False)
        with torch.no_grad(), self.hardware.autocast():
            yield


def rate_at(share_done: float) -> float:
    """Of the peak learning rate: up for the first twentieth of training, then straight down."""
    return min(20 * share_done, (1 - share_done) / 0.95)


def _share_prefixes(network: Network) -> None:
    """`adapters` computes the same prefix for every row of a batch, which costs nearly as much as the layers."""

    def once(forward: Callable[[int], Sequence[Tensor]]) -> Callable[[int], list[Tensor]]:
        return lambda rows: [layer.expand(-1, rows, -1, -1, -1) for layer in forward(1)]

    for module in network.modules():
        if isinstance(module, PrefixTuning) and not module.config.dropout:
            module.forward = once(module.forward)
