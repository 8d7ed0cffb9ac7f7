"""An agent whose messages have a place for each attribute, so that each symbol means one value.

A role has an embedding for each value and each symbol, and a gate between places and attributes. Let `x` be an item's
features, `g[l, f]` the gate between place `l` and feature `f`'s attribute, and `T[s, f]` the product of two embeddings.

    fit of symbol s in place l to x   =   sum over f of  g[l, f] * T[s, f] * x[f]

A speaker's logit is that fit, less what the symbol does for all values that the place tells. A listener scores a
candidate by the summed fit of the symbols that it heard.
"""

from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents.calling import Aux
from egg_icc.agents.channel import as_one_hot, choose_symbols
from egg_icc.agents.checks import checked_attributes
from egg_icc.agents.embeddings import GAIN, RoleEmbeddings, SymbolTable
from egg_icc.agents.network import Architecture, NetworkSettings, Path, Speech
from egg_icc.errors import InputError

_GATE_STD, _VALUE_STD = 0.1, 0.5  # so a gate starts nearly flat
_TINY = 1e-15
_BALANCING_STEPS, _STEPS_WITH_GRADIENT = 14, 2


class SlotEmbeddings(RoleEmbeddings):
    def __init__(self, n_features: int, vocab_size: int, hidden: int) -> None:
        super().__init__()
        self.values = nn.Parameter(torch.empty(n_features, hidden))
        self.symbols = nn.Parameter(torch.empty(vocab_size, hidden))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.values.data.normal_().mul_(_VALUE_STD / GAIN)
        self.symbols.data.normal_().mul_(1 / GAIN)

    def table(self) -> SymbolTable:
        """`[V, F]`: how well each symbol suits each value."""
        fits = (self.symbols * GAIN**2) @ self.values.T
        return SymbolTable(fits, fits)

    def embed(self, items: Any, aux_input: Aux, scale: float = 1.0) -> Tensor:
        """The symbols are embedded among the features, so an item stays as it is."""
        return items if scale == 1 else items * scale

    def for_head(self, encoded: Tensor) -> Tensor:
        """`[..., F]` -> `[..., D]`, for a head: the values' embeddings, each as far as a message speaks for it."""
        return torch.layer_norm(encoded @ self.values, self.values.shape[1:])


class Slots(Architecture, Path):
    """The gate of a role. It is its own `Path`, with items and encodings as features `[B, F]`."""

    item_scale = 1.0
    logit_scale = 1.0
    one_symbol_logit_scale = 1.0
    score_scale = 1.0
    attribute_of: Tensor

    @classmethod
    def build_embeddings(cls, settings: NetworkSettings, item_encoder: nn.Module | None) -> RoleEmbeddings:
        if item_encoder is not None:
            raise InputError("a slot agent reads an item's attributes itself, so it takes no item_encoder")
        if settings.embed_dim != settings.hidden:
            raise InputError("a slot agent's embeddings have the size hidden, so it takes no embed_dim")
        widths = checked_attributes(settings.attributes, settings.n_features)
        return SlotEmbeddings(sum(widths), settings.vocab_size, settings.hidden)

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        attributes = checked_attributes(settings.attributes, settings.n_features)
        self.preferences = nn.Parameter(torch.empty(settings.max_len, len(attributes)))
        self.register_buffer("attribute_of", torch.repeat_interleave(torch.tensor(attributes)), persistent=False)
        self.by_blocks = len(set(attributes)) == 1 and attributes[0] > 1
        """Attributes of one width are quicker to mix after the product with the table than before it."""
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.preferences.data.normal_().mul_(_GATE_STD / GAIN)

    def plain_path(self) -> Path:
        return self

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

    def _every_logit(self, items: Tensor, table: Tensor, scale: float) -> Tensor:
        """`[L, B, V]`. A symbol that suits many values of a place loses, so two values seldom keep one symbol."""
        gate = self.gate()
        table = table * scale
        by_feature = gate[:, self.attribute_of]
        highest = table.detach().amax(1)
        crowding = (by_feature @ (table - highest[:, None]).exp().T + _TINY).log() + highest
        if self.by_blocks:
            blocks = self._blocks(items) @ self._blocks(table).mT.contiguous()
            fit = (gate @ blocks.flatten(1)).unflatten(1, blocks.shape[1:])
        else:
            fit = (by_feature.unsqueeze(1) * items) @ table.T
        return fit - crowding.unsqueeze(1)

    def speak(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        logits = self._every_logit(item, table.outputs, speech.logit_factor).to(self.preferences.dtype)
        noisy = logits if speech.noise is None else logits + speech.noise
        return choose_symbols(noisy, speech.temperature, speech.straight_through)

    def sample(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        logits = self._every_logit(item, table.outputs, speech.logit_factor)
        noisy = logits if speech.noise is None else logits + speech.noise
        return noisy.detach().max(-1).indices, logits

    def logits(self, item: Tensor, table: SymbolTable, symbols: Tensor, logit_factor: float) -> Tensor:
        return self._every_logit(item, table.outputs, logit_factor)[: len(symbols)]

    def listen(self, table: SymbolTable, symbols: Tensor | None, one_hot: Tensor | None, prefixes: bool) -> Tensor:
        """How far the message speaks for each feature: `[1, B, F]`, or `[L, B, F]` for all `prefixes`."""
        fits = table.inputs
        heard = one_hot if symbols is None else as_one_hot(symbols.long(), len(fits), fits)
        assert heard is not None
        if symbols is not None and one_hot is not None:
            heard = heard + (one_hot - one_hot.detach())
        gate = self.gate()[: len(heard)]
        if self.by_blocks and not prefixes:
            by_attribute = (gate.T @ heard.flatten(1)).unflatten(1, heard.shape[1:])
            return (by_attribute @ self._blocks(fits)).transpose(0, 1).flatten(1)[None]
        by_place = (heard @ fits) * gate[:, None, self.attribute_of]
        return by_place.cumsum(0) if prefixes else by_place.sum(0, keepdim=True)

    def _blocks(self, x: Tensor) -> Tensor:
        """`[n, F]` -> `[A, n, F / A]`."""
        return x.unflatten(1, (self.preferences.shape[1], -1)).transpose(0, 1).contiguous()
