"""The item and symbol embeddings of one role (section 3.1.1)."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from egg_icc.agents.calling import call_like_egg
from egg_icc.errors import InputError

# An embedding is stored at 1 / _GAIN of its size, so RMSProp and Adam move it that much faster than other weights.
_GAIN = 12.0
# Items start small, so that what the weights learn soon outweighs how they began. That carries over to new items.
_ITEM_STD = 0.05
_SPARSE_FROM, _SPARSE_SHARE = 50_000, 0.1


class _LinearItems(nn.Module):
    def __init__(self, n_features: int, hidden: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(n_features, hidden) * (_ITEM_STD / _GAIN))
        # Normalising hides an item's size, unless a bias gives something to compare it with.
        self.bias = nn.Parameter(torch.randn(hidden) * _ITEM_STD)

    def forward(self, items: Tensor) -> Tensor:
        rows = _as_sparse(items)
        return torch.add(
            self.bias, items @ self.weight if rows is None else _Product.apply(rows, self.weight), alpha=_GAIN
        )


def _as_sparse(items: Tensor) -> csr_array | None:
    """Many items with few features each, as in a batch of contexts, are quicker to embed as sparse rows."""
    plain = items.is_cpu and items.dtype in (torch.float32, torch.float64) and not items.requires_grad
    if not plain or items.numel() < _SPARSE_FROM:
        return None
    values, (n, width) = items.numpy().ravel(), items.shape
    used = np.flatnonzero(values != 0)
    if len(used) > _SPARSE_SHARE * len(values):
        return None
    return csr_array((values[used], used % width, np.searchsorted(used, np.arange(n + 1) * width)), shape=(n, width))


class _Product(torch.autograd.Function):
    """`rows @ weight`, through SciPy."""

    @staticmethod
    def forward(ctx: Any, rows: csr_array, weight: Tensor) -> Tensor:
        ctx.rows = rows
        return torch.from_numpy(rows @ weight.detach().numpy())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(ctx.rows.T @ grad.numpy())


class Embeddings(nn.Module):
    def __init__(
        self, n_features: int | None, vocab_size: int, hidden: int, symbol_std: float, item_encoder: nn.Module | None
    ) -> None:
        super().__init__()
        self.items = _LinearItems(n_features or 0, hidden) if item_encoder is None else item_encoder
        self.symbols = nn.Parameter(torch.randn(vocab_size, hidden) * (symbol_std / _GAIN))

    def table(self) -> Tensor:
        """Each symbol's embedding: `[V, D]`."""
        return self.symbols * _GAIN

    def embed(self, items: Tensor, aux_input: dict[str, Tensor] | None = None) -> Tensor:
        """`[n, ...]` -> `[n, D]`. All have one length, so a listener cannot favour an item whatever the message."""
        embedded, expected = call_like_egg(self.items, items, aux_input), [len(items), self.symbols.shape[1]]
        if not isinstance(embedded, Tensor) or list(embedded.shape) != expected:
            given = list(embedded.shape) if isinstance(embedded, Tensor) else type(embedded).__name__
            raise InputError(f"expected the item_encoder to give {expected}, batch by hidden, but it gave {given}")
        return F.layer_norm(embedded, expected[1:])
