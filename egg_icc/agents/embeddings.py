"""The item and symbol embeddings of one role (section 3.1.1)."""

import torch
from torch import Tensor, nn

GAIN = 12
"""An embedding is stored at 1 / GAIN of its size, so RMSProp and Adam move it that much faster than other weights."""
# Items start small, so that what the weights learn soon outweighs how they began. That carries over to new items.
_ITEM_STD = 0.05


class LinearItems(nn.Module):
    def __init__(self, n_features: int, hidden: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(n_features, hidden))
        # Normalising hides an item's size, unless a bias gives something to compare it with.
        self.bias = nn.Parameter(torch.empty(hidden))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.weight.data.normal_().mul_(_ITEM_STD / GAIN)
        self.bias.data.normal_().mul_(_ITEM_STD)

    def forward(self, items: Tensor) -> Tensor:
        return GAIN * (items @ self.weight) + self.bias


class Embeddings(nn.Module):
    def __init__(
        self, n_features: int | None, vocab_size: int, hidden: int, symbol_std: float, item_encoder: nn.Module | None
    ) -> None:
        super().__init__()
        self.items = LinearItems(n_features or 0, hidden) if item_encoder is None else item_encoder
        self.symbols, self.symbol_std = nn.Parameter(torch.empty(vocab_size, hidden)), symbol_std
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.symbols.data.normal_().mul_(self.symbol_std / GAIN)

    def table(self) -> Tensor:
        """Each symbol's embedding: `[V, D]`."""
        return self.symbols * GAIN
