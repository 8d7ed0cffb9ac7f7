"""The Transformer that speaks and listens (appendices A.2 and A.3).

A marker (NEXT to speak, ITEM to listen) is appended to the symbols, and only its output is read. No token is masked.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.linear import NonDynamicallyQuantizableLinear

from egg_icc.agents.network import Network, NetworkSettings
from egg_icc.agents.stock_modules import is_stock
from egg_icc.errors import InputError


class _Prefix(NamedTuple):
    """What a speaker attends to, besides its marker."""

    item: Tensor
    tokens: Tensor
    """`[T, B, D]`: the symbols so far, after the item if this is an encoder."""
    cache: Tensor | None
    """The first layer's keys and values for the tokens that it has seen."""


class Transformer(Network):
    """An encoder, which can both speak and listen, or a decoder, which can only speak."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        hidden, n_heads, self.decoder = settings.hidden, settings.n_heads, settings.speaks_only
        if hidden % n_heads:
            raise InputError(f"hidden ({hidden}) must be a multiple of n_heads ({n_heads})")
        layer = nn.TransformerDecoderLayer if self.decoder else nn.TransformerEncoderLayer
        self.layers: Any = nn.ModuleList(
            layer(hidden, n_heads, 2 * hidden, dropout=0.0) for _ in range(settings.n_layers)
        )
        # An output is read at the marker, so a large marker and position drown what attention brings of the item.
        self.positions = nn.Parameter(torch.randn(settings.max_len, 1, hidden) * settings.position_scale)
        self.next_marker = nn.Parameter(torch.randn(hidden) * settings.position_scale)
        self.item_marker = nn.Parameter(torch.randn(hidden) * settings.position_scale)
        # As the identity, attention copies what it attends to. A speaker then picks symbols that lie near the item, and
        # a listener adds them up again, so an untrained agent already understands some of its own messages.
        for attention in self.modules():
            if isinstance(attention, nn.MultiheadAttention) and settings.attention_init == "identity":
                nn.init.eye_(attention.in_proj_weight.data[2 * hidden :])
                nn.init.eye_(attention.out_proj.weight.data).mul_(0.5)

    def longest_memory(self) -> float:
        return len(self.positions) - 1  # the marker takes the last position

    def begin(self, item: Tensor) -> tuple[Tensor, _Prefix]:
        return self._next(_Prefix(item, item[None][:0] if self.decoder else item[None], None))

    def advance(self, memory: _Prefix, symbol: Tensor) -> tuple[Tensor, _Prefix]:
        token = symbol + self.positions[self._n_said(memory)]
        return self._next(memory._replace(tokens=torch.cat([memory.tokens, token[None]])))

    def encode(self, message: Tensor) -> Tensor:
        x = torch.cat([message + self.positions[: len(message)], self.item_marker.expand_as(message[:1])])  # Eq. 6
        return self._last_output(x, (), None)[0]  # Eq. 7 and 8

    def _n_said(self, prefix: _Prefix) -> int:
        return len(prefix.tokens) - (not self.decoder)

    def _next(self, prefix: _Prefix) -> tuple[Tensor, _Prefix]:
        marker = self.next_marker + self.positions[self._n_said(prefix)]
        x = torch.cat([prefix.tokens, marker.expand(1, *prefix.item.shape)])  # Eq. 3, or Eq. 9 for an encoder
        item = (prefix.item[None],) if self.decoder else ()
        output, cache = self._last_output(x, item, prefix.cache)  # Eq. 4, or Eq. 10
        return output, prefix._replace(cache=cache)

    def _last_output(self, x: Tensor, item: tuple[Tensor, ...], cache: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The last token's output, and the first layer's keys and values for the others.

        Only those can be cached: without a mask, what a later layer makes of a token changes with each new one.
        """
        for index, layer in enumerate(self.layers):
            if is_stock_layer(layer, self.decoder):
                n_outputs = 1 if index == len(self.layers) - 1 else len(x)
                x, keys_and_values = _through(layer, x, item, None if index else cache, n_outputs)
                cache = cache if index else keys_and_values[:-1]
            else:
                x = layer(x, *item)
        return x[-1], cache


def _through(
    layer: Any, x: Tensor, item: tuple[Tensor, ...], cache: Tensor | None, n_outputs: int
) -> tuple[Tensor, Tensor]:
    """`layer(x, *item)[-n_outputs:]`, and all keys and values, of which `cache` has the first."""
    attention, size = layer.self_attn, x.shape[2]
    weight, bias = attention.in_proj_weight, attention.in_proj_bias
    seen = layer.norm1(x) if layer.norm_first else x
    new = F.linear(seen if cache is None else seen[len(cache) :], weight[size:], bias[size:])
    keys_and_values = new if cache is None else torch.cat([cache, new])

    def by_head(y: Tensor) -> Tensor:
        return y.unflatten(2, (attention.num_heads, -1)).permute(1, 2, 0, 3)

    def residual(y: Tensor, norm: Any, block: Any) -> Tensor:
        return y + block(norm(y)) if layer.norm_first else norm(y + block(y))

    def attend(y: Tensor) -> Tensor:
        queries, keys, values = map(
            by_head, (F.linear(y, weight[:size], bias[:size]), *keys_and_values.chunk(2, dim=2))
        )
        mixed = F.scaled_dot_product_attention(queries, keys, values, dropout_p=attention.dropout * attention.training)
        return layer.dropout1(attention.out_proj(mixed.permute(2, 0, 1, 3).flatten(2)))

    x = residual(x[-n_outputs:], layer.norm1, attend)
    if item:
        x = residual(
            x, layer.norm2, lambda y: layer.dropout2(layer.multihead_attn(y, *item, *item, need_weights=False)[0])
        )
    norm, dropout = (layer.norm3, layer.dropout3) if item else (layer.norm2, layer.dropout2)
    x = residual(x, norm, lambda y: dropout(layer.linear2(layer.dropout(layer.activation(layer.linear1(y))))))
    return x, keys_and_values


_PARTS: dict[str, type] = {
    **dict.fromkeys(("self_attn", "multihead_attn"), nn.MultiheadAttention),
    **dict.fromkeys(("linear1", "linear2"), nn.Linear),
    **dict.fromkeys(("norm1", "norm2", "norm3"), nn.LayerNorm),
    **dict.fromkeys(("dropout", "dropout1", "dropout2", "dropout3"), nn.Dropout),
}


def is_stock_layer(layer: Any, decoder: bool) -> bool:
    """Whether `_through` is that layer's equal. Any other layer is called on the whole prefix at each step."""
    if not is_stock(layer, nn.TransformerDecoderLayer if decoder else nn.TransformerEncoderLayer):
        return False
    for name, part in layer._modules.items():
        if name == "activation":
            continue
        if not is_stock(part, _PARTS.get(name, type(None))):
            return False
        if isinstance(part, nn.MultiheadAttention) and not (
            is_stock(part.out_proj, NonDynamicallyQuantizableLinear)
            and part.in_proj_weight is not None
            and part.in_proj_bias is not None
            and not (part.batch_first or part.add_zero_attn or part.bias_k is not None)
        ):
            return False
    activation = layer.activation
    return activation in (F.relu, F.gelu) or is_stock(activation, nn.ReLU) or is_stock(activation, nn.GELU)
