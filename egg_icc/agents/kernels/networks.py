"""The `Path` of a Transformer on its kernels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.agents.embeddings import SymbolTable
from egg_icc.agents.kernels.autograd import KernelPlan, Pass
from egg_icc.agents.kernels.jobs import Job
from egg_icc.agents.kernels.lanes import WIDTH
from egg_icc.agents.network import Path, Speech


class _Work(NamedTuple):
    job: Job
    tokens: Tensor
    context: Tensor | None
    parts: list[Tensor]


class CompiledTransformer(Path):
    """Its symbol table's inputs and outputs must be the same tensor."""

    def __init__(self, network: Any, weights: Sequence[Tensor | None]) -> None:
        self.network = network
        self.weights = weights

    def speak(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        return self._say(item, table, speech, gives_states=False)

    def sample(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        states, symbols = self._say(item, table, speech, gives_states=True)
        return symbols, states @ (table.outputs * speech.logit_factor).T

    def logits(self, item: Tensor, table: SymbolTable, symbols: Tensor, logit_factor: float) -> Tensor:
        states = self._run(self._speaking(_padded(item, 0), table.inputs, _own(symbols)))
        return _unpadded(states, len(item)) @ (table.outputs * logit_factor).T

    def listen(self, table: SymbolTable, symbols: Tensor | None, one_hot: Tensor | None, prefixes: bool) -> Tensor:
        rows = table.inputs
        if symbols is None:  # a mixture of symbols is in no table, so each gets a row of its own
            assert one_hot is not None
            rows = (one_hot @ rows).flatten(0, 1)
            symbols = torch.arange(len(rows), device="cpu").view(one_hot.shape[:2])
            one_hot = None
        length, batch = symbols.shape
        n_states = length if prefixes else 1
        parts = [rows, self.network.positions, self.network.item_marker]
        job = self._job(parts, n_states, 0, length - n_states + 1, placed=False)
        states = self._run(_Work(job, _own(symbols), None, parts), None if one_hot is None else _padded(one_hot, 1))
        return _unpadded(states, batch)

    def _say(self, item: Tensor, table: SymbolTable, speech: Speech, gives_states: bool) -> tuple[Tensor, Tensor]:
        """The one-hots or the states, and the symbols."""
        batch = len(item)
        item = _padded(item, 0)
        work = self._speaking(item, table.inputs, item.new_zeros(speech.length, len(item), dtype=torch.long))
        if speech.noise is not None:
            speech = speech._replace(noise=_padded(speech.noise, 1).contiguous())
        output = self._run(work, speech=speech, gives_states=gives_states)
        return _unpadded(output, batch), work.tokens[work.job.first_symbol :, :batch].clone()

    def _speaking(self, item: Tensor, rows: Tensor, symbols: Tensor) -> _Work:
        length, batch = symbols.shape
        parts = [rows, self.network.positions, self.network.next_marker]
        if self.network.decoder:
            from_item = [_cross_attention(layer.multihead_attn, item) for layer in self.network.layers]
            return _Work(self._job(parts, length, 0, 0, placed=True), symbols, torch.cat(from_item, 1), parts)
        job = self._job(parts, length, 1, 1, placed=True)
        item_rows = torch.arange(job.marker + 1, job.marker + 1 + batch, device="cpu")
        return _Work(job, torch.cat([item_rows[None], symbols]), None, [*parts, item])

    def _job(self, parts: list[Tensor], n_steps: int, first_symbol: int, n_seen: int, placed: bool) -> Job:
        layers = list(self.network.layers)
        vocab_size, size = parts[0].shape
        return Job(
            hidden=size,
            row_size=4 * size,
            n_steps=n_steps,
            first_symbol=first_symbol,
            n_heads=layers[0].self_attn.num_heads,
            n_layers=len(layers),
            wide=len(layers[0].linear1.weight),
            n_seen=n_seen,
            first_position=vocab_size,
            marker=vocab_size + len(parts[1]),
            marker_is_placed=int(placed),
        )

    def _run(
        self, work: _Work, one_hot: Tensor | None = None, speech: Speech | None = None, gives_states: bool = True
    ) -> Tensor:
        plan = KernelPlan(work.job, work.tokens, len(work.parts), speech, gives_states, torch.is_grad_enabled())
        inputs = (x if x is None else x.contiguous() for x in (work.context, *work.parts, *self.weights))
        return Pass.apply(plan, one_hot, *inputs)


def _padded(x: Tensor, dim: int) -> Tensor:
    """Kernels take whole tiles of rounds."""
    missing = -x.shape[dim] % WIDTH
    return F.pad(x, (0, 0) * (x.dim() - 1 - dim) + (0, missing)) if missing else x


def _unpadded(x: Tensor, batch: int) -> Tensor:
    return x if x.shape[1] == batch else x[:, :batch]


def _own(symbols: Tensor) -> Tensor:
    """A copy, so that nothing changes it before the backward pass."""
    return _padded(symbols, 1).to("cpu", torch.long, copy=True, memory_format=torch.contiguous_format)


def _cross_attention(attention: Any, item: Tensor) -> Tensor:
    """Attention over a single item gives it all the weight, whatever the query."""
    values = slice(2 * item.shape[1], None)
    return attention.out_proj(F.linear(item, attention.in_proj_weight[values], attention.in_proj_bias[values]))
