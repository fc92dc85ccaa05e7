"""DARE's losses: on predictions, attention, hidden states and embeddings, mixed with hard labels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from esgscore_export.student import Signals
from esgscore_server.manifest import Description
from esgscore_training.distillation.lessons import Targets
from esgscore_training.distillation.recipe import Losses


def chances(outputs: Tensor, model: Description) -> Tensor:
    logits = _logits(outputs, model)
    return logits.sigmoid() if model.multi_label else logits.softmax(-1)


def _logits(outputs: Tensor, model: Description) -> Tensor:
    return outputs * model.calibration.scale + model.calibration.bias


def head_loss(outputs: Tensor, targets: Targets, model: Description, weights: Losses) -> Tensor:
    """Per text. It is 0 where this head's teacher did not read the text."""
    if model.reads == "towers":
        return weights.vectors * (1 - (outputs * targets.outputs).sum(-1)) * targets.taught
    logits, wanted = _logits(outputs, model), chances(targets.outputs, model)

    def entropy(truth: Tensor) -> Tensor:
        if model.multi_label:
            return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        return -truth * logits.log_softmax(-1)

    gaps = logits - _logits(targets.outputs, model)
    if not model.multi_label:
        gaps = gaps - gaps.mean(-1, keepdim=True)  # a softmax ignores what they share
    soft = (
        weights.divergence * entropy(wanted).sum(-1)
        + weights.logits * gaps.square().mean(-1)
        + weights.probabilities * (chances(outputs, model) - wanted).square().mean(-1)
    )
    if model.multi_label:  # the order of labels counts too, also where all are unlikely
        ranked = _logits(targets.outputs, model).softmax(-1)
        soft = soft + weights.divergence * functional.cross_entropy(logits, ranked, reduction="none")
    hard = (entropy(targets.truth.float()) * targets.judged).sum(-1)
    return (weights.alpha * hard + (1 - weights.alpha) * soft) * targets.taught


class InsideLoss(nn.Module):
    """Token by token, through two learnt maps from the student's widths to the teacher's."""

    def __init__(
        self, weights: Losses, teacher_words: Tensor, word_width: int, state_width: int, teacher_width: int
    ) -> None:
        """`teacher_words` has the teacher's vector for each of the student's tokens."""
        super().__init__()
        self._weights = weights
        self._teacher_words: Tensor
        self.register_buffer("_teacher_words", teacher_words / teacher_words.std(), persistent=False)
        self.words = nn.Linear(word_width, teacher_words.shape[1], bias=False)
        self.states = nn.Linear(state_width, teacher_width, bias=False)

    def forward(self, signals: Signals, input_ids: Tensor, insides: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        """Per text."""
        weights, width, device = self._weights, input_ids.shape[1], input_ids.device
        lengths = torch.tensor([len(states) for states, _ in insides], device=device)
        mask = (torch.arange(width, device=device) < lengths[:, None]).float()
        states = nn.utils.rnn.pad_sequence([states.float() for states, _ in insides], batch_first=True).to(device)
        each = weights.hidden * (self.states(signals.states) - states).float().square().mean(-1)
        each += weights.embedding * (self.words(signals.embeddings) - self._teacher_words[input_ids]).square().mean(-1)
        if signals.attention is not None:
            scores = torch.stack([functional.pad(own.float(), (0, width - len(own)) * 2) for _, own in insides])
            keys, counts = mask[:, None, :], lengths[:, None, None]
            gaps = (signals.attention.float() - scores.to(device)) * keys
            centred = (gaps - gaps.sum(-1, keepdim=True) / counts) * keys
            each += weights.attention * (centred.square() / counts).sum(-1)
        loss: Tensor = (1 - weights.alpha) * (each * mask).sum(1) / lengths
        return loss
