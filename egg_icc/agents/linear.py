"""A network without a memory: each place of a message has one linear map, to speak with and to listen with."""

import torch
from torch import Tensor, nn

from egg_icc.agents.network import Network, NetworkSettings


class Linear(Network):
    """A speaker chooses each symbol by itself, and a listener adds up what each symbol suggests.

    If the roles share all their weights, a symbol's logit for an item is also what it adds to that item's score.
    """

    item_scale = 1.0
    logit_scale = 1.0
    one_symbol_logit_scale = 1.0

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        hidden = settings.hidden
        self.maps = nn.Parameter(torch.randn(settings.max_len, hidden, hidden) * hidden**-0.5)

    def longest_memory(self) -> float:
        return 0

    def begin(self, item: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        outputs = (item @ self.maps).unbind()
        return outputs[0], outputs[1:]

    def advance(self, memory: tuple[Tensor, ...], symbol: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        """The `memory` is the outputs that are still to come."""
        return memory[0], memory[1:]

    def encode(self, message: Tensor) -> Tensor:
        return self._by_place(message).sum(0)

    def encode_prefixes(self, message: Tensor) -> Tensor:
        return self._by_place(message).cumsum(0)

    def _by_place(self, message: Tensor) -> Tensor:
        return message @ self.maps[: len(message)].mT
