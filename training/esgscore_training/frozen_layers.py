"""Runs a network on rows, reading each row through the frozen lower layers only once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from esgscore_export.network import Network
from esgscore_server.windows import Row
from esgscore_training.batches import tensors

CACHE_BYTES = 2**30

Key = tuple[int, ...]


class FrozenLayers:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._layers = network.layers() if network.frozen_depth else nn.ModuleList()
        # Per row, what the last frozen layer gave. Networks with the same frozen layers may share it.
        self.kept: dict[Key, Tensor] = {}
        # Off, every pass goes through all layers.
        self.enabled = True
        self._free_bytes = CACHE_BYTES

    def run(self, read: Callable[..., Tensor], rows: Sequence[Row]) -> Tensor:
        """`read` is the network or one of its methods."""
        inputs = self._inputs(rows)
        if not (self.enabled and (depth := self._network.frozen_depth)):
            return read(**inputs)
        states = nn.utils.rnn.pad_sequence(self._states(rows), batch_first=True).to(inputs["input_ids"].device).float()
        feed = self._layers[depth].register_forward_pre_hook(lambda _, given: (states, *given[1:]), prepend=True)
        with feed, self._only(slice(depth, None)):
            return read(**inputs)

    def _states(self, rows: Sequence[Row]) -> list[Tensor]:
        keys = [(*row.tokens, *row.types) for row in rows]
        missing = {key: row for key, row in zip(keys, rows, strict=True) if key not in self.kept}
        fresh = {}
        if missing:
            training = self._network.training
            with torch.no_grad(), self._only(slice(self._network.frozen_depth)):
                states = self._network.eval().tokens(**self._inputs(list(missing.values()))).half().cpu()
            self._network.train(training)
            fresh = {
                key: state[: len(row.tokens)].clone() for (key, row), state in zip(missing.items(), states, strict=True)
            }
            if states.nbytes <= self._free_bytes:
                self._free_bytes -= states.nbytes
                self.kept.update(fresh)
        return [fresh[key] if key in fresh else self.kept[key] for key in keys]

    def _inputs(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        return tensors(rows, self._network.backbone.device)

    @contextmanager
    def _only(self, part: slice) -> Iterator[None]:
        """Backbones share no way to start or stop midway, but each walks a list of its layers."""
        whole = self._layers._modules
        self._layers._modules = self._layers[part]._modules
        try:
            yield
        finally:
            self._layers._modules = whole
