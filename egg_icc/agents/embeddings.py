"""The item and symbol embeddings of one role, and pointing at items (section 3.1.1)."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from egg_icc.agents.calling import Aux, call_like_egg, for_each_candidate, map_tensors, tensors_in
from egg_icc.errors import InputError

GAIN = 12
"""An embedding is stored at 1 / GAIN of its size, so RMSProp and Adam move it that much faster than other weights."""
# Items start small, so that what the weights learn soon outweighs how they began. That carries over to new items.
_ITEM_STD = 0.05


class SymbolTable(NamedTuple):
    """A role's symbols. Its two tensors are one, unless the embedding is narrower than the network."""

    inputs: Tensor
    """`[V, E]`: what a network reads for each symbol."""
    outputs: Tensor
    """`[V, D]`: a symbol's logit is the product of its row and the speaker's output (appendix A.1 and Eq. 5)."""


def pointing_scores(encoded: Tensor, embedded_items: Tensor, scale: float) -> Tensor:
    """The pointing module: dot products, with no parameters. `[..., N, D]`, `[..., K, D]` -> `[..., N, K]`."""
    return (encoded @ embedded_items.mT) * scale


class RoleEmbeddings(nn.Module, ABC):
    """What an agent needs of a role's embeddings. Each architecture builds its own kind."""

    symbols: nn.Parameter

    @abstractmethod
    def table(self) -> SymbolTable: ...

    @abstractmethod
    def embed(self, items: Any, aux_input: Aux, scale: float = 1.0) -> Tensor:
        """`[n, ...]` -> `[n, D]`."""

    def point(self, encoded: Tensor, candidates: Any, aux_input: Aux, scale: float) -> Tensor:
        """Scores `[B, N, K]` of each round's candidates `[B, K, ...]`, for each of its messages `[B, N, D]`."""
        batch, context_size = next(tensors_in(candidates)).shape[:2]
        end_to_end = map_tensors(lambda part: part.flatten(0, 1), candidates)
        embedded = self.embed(end_to_end, for_each_candidate(aux_input, batch, context_size))
        return pointing_scores(encoded, embedded.unflatten(0, (batch, context_size)), scale)

    def for_head(self, encoded: Tensor) -> Tensor:
        """The listener's encoding, as the `[..., hidden]` that a head takes."""
        return encoded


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


class Embeddings(RoleEmbeddings):
    """The paper's embeddings. Symbols that are narrower than `hidden` are widened by a learned linear map.

    With `narrow_inputs`, the network reads them as they are, and only the logits need the map.
    """

    def __init__(
        self, items: nn.Module, vocab_size: int, embed_dim: int, hidden: int, symbol_std: float, narrow_inputs: bool
    ) -> None:
        super().__init__()
        self.items = items
        self.hidden = hidden
        self.narrow_inputs = narrow_inputs
        self.symbol_std = symbol_std * (hidden / embed_dim) ** 0.5  # a symbol has the same length at any width
        self.symbols = nn.Parameter(torch.empty(vocab_size, embed_dim))
        self.widening = None if embed_dim == hidden else nn.Parameter(torch.empty(embed_dim, hidden))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.symbols.data.normal_().mul_(self.symbol_std / GAIN)
        if self.widening is not None:
            self.widening.data.normal_().mul_(self.hidden**-0.5)

    def table(self) -> SymbolTable:
        symbols = self.symbols * GAIN
        wide = symbols if self.widening is None else symbols @ self.widening
        return SymbolTable(symbols if self.narrow_inputs else wide, wide)

    def embed(self, items: Any, aux_input: Aux, scale: float = 1.0) -> Tensor:
        """All items get one length, so a listener cannot favour an item whatever the message."""
        embedded = call_like_egg(self.items, items, aux_input)
        _check_embedded(embedded, items, self.hidden)
        return F.layer_norm(embedded, [self.hidden]) * scale


def _check_embedded(embedded: Any, items: Any, hidden: int) -> None:
    if not isinstance(embedded, Tensor):
        raise InputError(f"expected the item_encoder to give [batch, {hidden}], but it gave {type(embedded).__name__}")
    # Of items that are not one tensor, only their encoder knows how many there are.
    counted = items if isinstance(items, Tensor) else embedded
    expected = [*counted.shape[:1], hidden]
    if list(embedded.shape) != expected:
        raise InputError(
            f"expected the item_encoder to give {expected}, batch by hidden, but it gave {list(embedded.shape)}"
        )
