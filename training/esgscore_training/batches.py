"""Rows as batches of tensors."""

import random
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from esgscore_server.windows import Row, pad

_TOKENS = 1536
# Sorting this many batches by length saves most of the padding and keeps the sources mixed.
_SORTED_BATCHES = 16


def tensors(rows: Sequence[Row], device: torch.device | None = None) -> dict[str, Tensor]:
    return {name: torch.as_tensor(array, device=device) for name, array in pad(rows).items()}


def by_length(rows: Sequence[Row], tokens: int = _TOKENS) -> list[list[int]]:
    """Indices, in batches of like length and about so many tokens."""
    order = sorted(range(len(rows)), key=lambda index: -len(rows[index].tokens))
    batches, done = [], 0
    while done < len(order):
        batches.append(order[done : done + max(1, tokens // len(rows[order[done]].tokens))])
        done += len(batches[-1])
    return batches


def run_by_length(run: Callable[[list[Row]], Tensor], rows: Sequence[Row], tokens: int = _TOKENS) -> Tensor:
    """The outputs in the order of the rows, on the CPU."""
    batches = by_length(rows, tokens)
    outputs = torch.cat([run([rows[index] for index in batch]) for batch in batches]).float().cpu()
    return outputs[torch.tensor([index for batch in batches for index in batch]).argsort()]


def shuffled(rows: Sequence[Row], size: int, chance: random.Random) -> list[list[int]]:
    """Indices, in batches for one epoch."""
    order, batches = chance.sample(range(len(rows)), len(rows)), []
    for start in range(0, len(order), size * _SORTED_BATCHES):
        part = sorted(order[start : start + size * _SORTED_BATCHES], key=lambda index: len(rows[index].tokens))
        batches += [part[at : at + size] for at in range(0, len(part), size)]
    chance.shuffle(batches)
    return batches
