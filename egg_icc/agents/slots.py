"""An agent whose messages have a place for each attribute, so that each symbol means one value.

A role has an embedding for each value and each symbol, and a gate between places and attributes. Let `x` be an item's
features, `g[l, f]` the gate between place `l` and feature `f`'s attribute, and `T[s, f]` the product of two embeddings.

    fit of symbol s in place l to x   =   sum over f of  g[l, f] * T[s, f] * x[f]

A speaker's logit is that fit, less what the symbol does for all values that the place tells. A listener scores a
candidate by the summed fit of the symbols that it heard.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents.channel import as_one_hot, choose_symbols
from egg_icc.agents.embeddings import GAIN

_GATE_STD, _VALUE_STD = 0.1, 0.5  # so a gate starts nearly flat
_TINY = 1e-15
_BALANCING_STEPS, _STEPS_WITH_GRADIENT = 14, 2


class SlotEmbeddings(nn.Module):
    def __init__(self, n_features: int, vocab_size: int, hidden: int) -> None:
        super().__init__()
        self.values = nn.Parameter(torch.empty(n_features, hidden))
        self.symbols = nn.Parameter(torch.empty(vocab_size, hidden))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.values.data.normal_().mul_(_VALUE_STD / GAIN)
        self.symbols.data.normal_().mul_(1 / GAIN)

    def table(self) -> Tensor:
        """`[V, F]`: how well each symbol suits each value."""
        return (self.symbols * GAIN**2) @ self.values.T

    def pooled(self, evidence: Tensor) -> Tensor:
        """`[..., F]` -> `[..., D]`, for a head: the values' embeddings, each as far as a message speaks for it."""
        return torch.layer_norm(evidence @ self.values, self.values.shape[1:])


class Slots(nn.Module):
    """The gate of a role. It has the methods of `network.Equations`, with items and encodings as features `[B, F]`."""

    item_scale, logit_scale, score_scale = 1.0, 1.0, 1.0
    attribute_of: Tensor

    def __init__(self, attributes: Sequence[int], max_len: int) -> None:
        super().__init__()
        self.preferences = nn.Parameter(torch.empty(max_len, len(attributes)))
        self.register_buffer("attribute_of", torch.repeat_interleave(torch.tensor(attributes)), persistent=False)
        self.by_blocks = len(set(attributes)) == 1 and attributes[0] > 1
        """Attributes of one width are quicker to mix after the product with the table than before it."""
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.preferences.data.normal_().mul_(_GATE_STD / GAIN)

    def gate(self) -> Tensor:
        """`[L, A]`: how far each place tells each attribute.

        Each place shares out a weight of 1, and an attribute that gets less than 1 is raised (Sinkhorn, 1964). So
        none goes unsaid. With more attributes than places, each attribute shares out its weight among the places.
        """
        is_crowded = self.preferences.shape[1] > len(self.preferences)
        logits = (self.preferences.T if is_crowded else self.preferences).float() * GAIN
        raised = logits.new_zeros(())
        for steps_left in range(_BALANCING_STEPS, 0, -1):
            seen = logits if steps_left <= _STEPS_WITH_GRADIENT else logits.detach()
            raised = (raised - (seen + raised).softmax(1).sum(0).add(_TINY).log()).relu()
        gate = (logits + raised).softmax(1).to(self.preferences.dtype)
        return gate.T if is_crowded else gate

    def logits(self, items: Tensor, table: Tensor, scale: float) -> Tensor:
        """`[L, B, V]`. A symbol that suits many values of a place loses, so two values seldom keep one symbol."""
        gate, table = self.gate(), table * scale
        by_feature, highest = gate[:, self.attribute_of], table.detach().amax(1)
        crowding = (by_feature @ (table - highest[:, None]).exp().T + _TINY).log() + highest
        if self.by_blocks:
            blocks = self._blocks(items) @ self._blocks(table).mT.contiguous()
            fit = (gate @ blocks.flatten(1)).unflatten(1, blocks.shape[1:])
        else:
            fit = (by_feature.unsqueeze(1) * items) @ table.T
        return fit - crowding.unsqueeze(1)

    def speak(
        self, item: Tensor, table: Tensor, scale: float, length: int, noise: Tensor | None, temperature: Any
    ) -> tuple[Tensor, Tensor]:
        logits = self.logits(item, table, scale).to(self.preferences.dtype)
        return choose_symbols(logits if noise is None else logits + noise, temperature)

    def listen(self, table: Tensor, symbols: Tensor | None, one_hot: Tensor | None, prefixes: bool) -> Tensor:
        """How far the message speaks for each feature: `[1, B, F]`, or `[L, B, F]` for all `prefixes`."""
        heard = one_hot if symbols is None else as_one_hot(symbols.long(), len(table), table)
        assert heard is not None
        if symbols is not None and one_hot is not None:
            heard = heard + (one_hot - one_hot.detach())
        gate = self.gate()[: len(heard)]
        if self.by_blocks and not prefixes:
            by_attribute = (gate.T @ heard.flatten(1)).unflatten(1, heard.shape[1:])
            return (by_attribute @ self._blocks(table)).transpose(0, 1).flatten(1)[None]
        by_place = (heard @ table) * gate[:, None, self.attribute_of]
        return by_place.cumsum(0) if prefixes else by_place.sum(0, keepdim=True)

    def _blocks(self, x: Tensor) -> Tensor:
        """`[n, F]` -> `[A, n, F / A]`."""
        return x.unflatten(1, (self.preferences.shape[1], -1)).transpose(0, 1).contiguous()
