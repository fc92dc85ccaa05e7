"""Fits, on dev data, what turns a network's outputs into probabilities and selections."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from esgscore_server.manifest import Calibration
from esgscore_training.measures import micro_f1


def fit_calibration(outputs: Tensor, truth: Tensor, judged: Tensor, multi_label: bool) -> Calibration:
    """One scale and, for independent labels, one bias: too few numbers to overfit a small dev set."""
    log_scale, bias = (torch.zeros((), dtype=torch.float64, requires_grad=True) for _ in range(2))
    optimiser = torch.optim.LBFGS([log_scale, bias], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = outputs.double() * log_scale.exp() + bias
        if multi_label:
            value = functional.binary_cross_entropy_with_logits(logits[judged], truth[judged].double())
        else:
            value = functional.cross_entropy(logits, truth.double())
        # The small penalty keeps the scale finite on a dev set with no errors.
        value = value + 1e-2 * log_scale**2 / len(outputs)
        value.backward()
        return value

    optimiser.step(loss)
    return Calibration(scale=max(round(log_scale.exp().item(), 4), 1e-3), bias=round(bias.item(), 4))


def best_threshold(probabilities: NDArray[np.float32], truth: NDArray[np.bool_]) -> float:
    """The threshold with the best F1, in steps of 0.05."""
    return max((step / 20 for step in range(1, 20)), key=lambda threshold: micro_f1(truth, probabilities >= threshold))
