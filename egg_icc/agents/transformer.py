"""The Transformer that speaks and listens (appendices A.2 and A.3). Sequences are time-first: `[L, B, D]`.

A marker (NEXT to speak, ITEM to listen) is appended to the symbols, and only its output is read. `Transformer` runs
the equations as written, at any depth. `OneLayerTransformer` gives the same values with far less work.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from egg_icc.agents.channel import straight_through
from egg_icc.agents.transformer_loop import TransformerLoop


class Transformer(nn.Module):
    """An encoder, which can both speak and listen, or a decoder, which can only speak."""

    def __init__(self, hidden: int, max_len: int, n_heads: int, n_layers: int, decoder: bool) -> None:
        super().__init__()
        self.decoder, self.n_heads = decoder, n_heads
        layer = nn.TransformerDecoderLayer if decoder else nn.TransformerEncoderLayer
        self.layers: Any = nn.ModuleList(layer(hidden, n_heads, 2 * hidden, dropout=0.0) for _ in range(n_layers))
        self.positions = nn.Parameter(torch.randn(max_len, 1, hidden))
        self.next_marker = nn.Parameter(torch.randn(hidden))
        self.item_marker = nn.Parameter(torch.randn(hidden))
        # Attention starts by copying what it attends to. A speaker then picks symbols that lie near the item, and a
        # listener adds them up again, so the two roles begin in step.
        for attention in self.modules():
            if isinstance(attention, nn.MultiheadAttention):
                nn.init.eye_(attention.in_proj_weight.data[2 * hidden :])
                nn.init.eye_(attention.out_proj.weight.data).mul_(0.5)

    def speak(
        self, item: Tensor, table: Tensor, readout: Tensor, noise: Tensor, temperature: float
    ) -> tuple[Tensor, Tensor]:
        """Say one symbol for each row of `noise`: one-hot `[L, B, V]` and long `[L, B]`."""
        one_hot = noise[:0]
        for step_noise in noise:
            logits = self._next(item, one_hot @ table) @ readout.T  # Eq. 5 and 11
            one_hot = torch.cat([one_hot, straight_through(logits + step_noise, temperature)[None]])
        return one_hot, one_hot.argmax(-1)

    def follow(self, item: Tensor, embedded: Tensor) -> Tensor:
        """The speaker's state before each symbol of a given message: `[L, B, D]`."""
        return torch.stack([self._next(item, embedded[:t]) for t in range(len(embedded))])

    def encode(self, embedded: Tensor) -> Tensor:
        """What the listener makes of a whole message (Eq. 6 to 8): `[B, D]`."""
        return self._last_output(torch.cat([self._placed(embedded), self.item_marker.expand_as(embedded[:1])]))

    def encode_prefixes(self, embedded: Tensor) -> Tensor:
        """What the listener makes of the message up to each symbol: `[L, B, D]`."""
        return torch.stack([self.encode(embedded[: t + 1]) for t in range(len(embedded))])

    def _placed(self, embedded: Tensor) -> Tensor:
        return embedded + self.positions[: len(embedded)]

    def _next(self, item: Tensor, embedded: Tensor) -> Tensor:
        tokens = self._placed(torch.cat([embedded, self.next_marker.expand(1, *item.shape)]))
        if self.decoder:
            return self._last_output(tokens, item[None])  # Eq. 3 and 4
        return self._last_output(torch.cat([item[None], tokens]))  # Eq. 9 and 10

    def _last_output(self, tokens: Tensor, *memory: Tensor) -> Tensor:
        for layer in self.layers:
            tokens = layer(tokens, *memory)
        return tokens[-1]


class OneLayerTransformer(Transformer):
    """With one layer, the symbols need no outputs of their own, and the marker's query is the same for every round."""

    def speak(
        self, item: Tensor, table: Tensor, readout: Tensor, noise: Tensor, temperature: float
    ) -> tuple[Tensor, Tensor]:
        layer, positions = self.layers[0], self.positions[: len(noise), 0]
        markers = self.next_marker + positions
        probes, to_values, output_bias = self._attention(markers)
        norms = [layer.norm1, layer.norm2, layer.norm3] if self.decoder else [layer.norm1, layer.norm2]
        return TransformerLoop.apply(
            noise,
            temperature,
            self._cross_attention(item) if self.decoder else item,
            table,
            readout,
            positions,
            markers,
            torch.cat([to_values, probes]),
            layer.self_attn.out_proj.weight,
            output_bias,
            layer.linear1.weight,
            layer.linear1.bias,
            layer.linear2.weight,
            layer.linear2.bias,
            *(part for norm in norms for part in (norm.weight, norm.bias)),
        )

    def follow(self, item: Tensor, embedded: Tensor) -> Tensor:
        markers, earlier = self.next_marker + self.positions[: len(embedded), 0], self._placed(embedded[:-1])
        if self.decoder:
            return self._read(earlier, markers, self._cross_attention(item))
        return self._read(torch.cat([item[None], earlier]), markers)

    def encode(self, embedded: Tensor) -> Tensor:
        return self._read(self._placed(embedded), self.item_marker[None]).squeeze(0)

    def encode_prefixes(self, embedded: Tensor) -> Tensor:
        return self._read(self._placed(embedded), self.item_marker.expand(len(embedded), -1))

    def _attention(self, markers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Fold `Q` queries into the key weights: a token's dot products with these probes `[Q * H, D]` are its scores.

        The key bias shifts all scores alike, so it drops out. Attention weights sum to one, so the value bias can join
        the output bias. Also returns the value weights and that joint bias.
        """
        attention = self.layers[0].self_attn
        to_queries, to_keys, to_values = attention.in_proj_weight.chunk(3)
        query_bias, _, value_bias = attention.in_proj_bias.chunk(3)
        scale, size = attention.head_dim**-0.5, markers.shape[1]
        queries = torch.addmm(query_bias, markers, to_queries.T, beta=scale, alpha=scale)
        probes = (queries.unsqueeze(2) * to_keys).view(-1, attention.head_dim, size).sum(1)
        return probes, to_values, torch.addmv(attention.out_proj.bias, attention.out_proj.weight, value_bias)

    def _cross_attention(self, item: Tensor) -> Tensor:
        """Attention over a single item gives it all the weight, whatever the query."""
        attention, values = self.layers[0].multihead_attn, slice(2 * item.shape[1], None)
        return attention.out_proj(F.linear(item, attention.in_proj_weight[values], attention.in_proj_bias[values]))

    def _read(self, tokens: Tensor, markers: Tensor, from_item: Tensor | None = None) -> Tensor:
        """The output `[Q, B, D]` of each marker. The last sees itself and all tokens; each earlier one a token less."""
        layer, heads = self.layers[0], self.n_heads
        (n_tokens, batch, size), n_markers = tokens.shape, len(markers)
        probes, to_values, output_bias = self._attention(markers)
        tokens = torch.cat([tokens, markers.unsqueeze(1).expand(-1, batch, -1)])
        scores = F.linear(tokens, probes)
        if n_markers > 1:
            later = tokens.new_full((n_tokens, n_markers), -torch.inf).tril(n_markers - n_tokens - 1)
            other_markers = tokens.new_full((n_markers, n_markers), -torch.inf).fill_diagonal_(0.0)
            scores = scores + torch.cat([later, other_markers]).repeat_interleave(heads, dim=1).unsqueeze(1)
        # Mixing the tokens first leaves one vector a head to project, in place of one a token.
        mixed = torch.bmm(scores.softmax(0).permute(1, 2, 0).contiguous(), tokens.transpose(0, 1))
        values = torch.bmm(mixed.view(-1, heads, size).transpose(0, 1), to_values.view(heads, -1, size).mT)
        values = values.transpose(0, 1).reshape(batch, n_markers, size)
        x = layer.norm1(markers + F.linear(values, layer.self_attn.out_proj.weight, output_bias))
        if from_item is not None:
            x = layer.norm2(x + from_item.unsqueeze(1))
        last_norm = layer.norm3 if self.decoder else layer.norm2
        return last_norm(x + layer.linear2(layer.linear1(x).relu())).transpose(0, 1)
