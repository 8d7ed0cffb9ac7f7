"""The LSTM and the Transformer on their kernels, with the methods of `network.Equations`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.agents.kernels import jobs, lstm, transformer
from egg_icc.agents.kernels.autograd import Pass, Plan, Program, Speech
from egg_icc.agents.kernels.jobs import Job
from egg_icc.agents.kernels.lanes import WIDTH


def _padded(x: Tensor, dim: int) -> Tensor:
    """Kernels take whole tiles of rounds."""
    missing = -x.shape[dim] % WIDTH
    return F.pad(x, (0, 0) * (x.dim() - 1 - dim) + (0, missing)) if missing else x


def _unpadded(x: Tensor, batch: int) -> Tensor:
    return x if x.shape[1] == batch else x[:, :batch]


def _own(symbols: Tensor) -> Tensor:
    """A copy, so that nothing changes it before the backward pass."""
    return _padded(symbols, 1).to("cpu", torch.long, copy=True, memory_format=torch.contiguous_format)


class Work(NamedTuple):
    job: Job
    tokens: Tensor
    context: Tensor | None
    parts: list[Tensor]


class _Compiled:
    """A subclass lays out a speaker's and a listener's work, given the message's symbols `[L, B]`."""

    program: Program

    def __init__(self, network: Any, weights: Sequence[Tensor | None]) -> None:
        self.network, self.weights = network, weights

    def speaking(self, item: Tensor, table: Tensor, symbols: Tensor) -> Work:
        raise NotImplementedError

    def listening(self, table: Tensor, symbols: Tensor, n_states: int) -> Work:
        raise NotImplementedError

    def _run(self, work: Work, one_hot: Tensor | None = None, speech: Speech | None = None) -> Tensor:
        plan = Plan(self.program, work.job, work.tokens, len(work.parts), speech, torch.is_grad_enabled())
        inputs = (x if x is None else x.contiguous() for x in (work.context, *work.parts, *self.weights))
        return Pass.apply(plan, one_hot, *inputs)

    def speak(
        self, item: Tensor, table: Tensor, scale: float, length: int, noise: Tensor | None, temperature: Any
    ) -> tuple[Tensor, Tensor]:
        batch, item = item.shape[0], _padded(item, 0)
        work = self.speaking(item, table, item.new_zeros(length, item.shape[0], dtype=torch.long))
        speech = Speech(None if noise is None else _padded(noise, 1).contiguous(), scale, float(temperature))
        return _unpadded(self._run(work, speech=speech), batch), work.tokens[work.job.first_symbol :, :batch].clone()

    def follow(self, item: Tensor, table: Tensor, symbols: Tensor) -> Tensor:
        return _unpadded(self._run(self.speaking(_padded(item, 0), table, _own(symbols))), item.shape[0])

    def listen(self, table: Tensor, symbols: Tensor | None, one_hot: Tensor | None, prefixes: bool) -> Tensor:
        if symbols is None:  # a mixture of symbols is in no table, so each gets a row of its own
            assert one_hot is not None
            table, shape = (one_hot @ table).flatten(0, 1), one_hot.shape[:2]
            symbols, one_hot = torch.arange(len(table), device="cpu").view(shape), None
        work = self.listening(table, _own(symbols), symbols.shape[0] if prefixes else 1)
        return _unpadded(self._run(work, None if one_hot is None else _padded(one_hot, 1)), symbols.shape[1])


class CompiledLSTM(_Compiled):
    program = Program(lstm.forward, lstm.backward, jobs.lstm_tape, jobs.lstm_scratch)

    def speaking(self, item: Tensor, table: Tensor, symbols: Tensor) -> Work:
        length, (vocab_size, size) = symbols.shape[0], table.shape
        tokens = F.pad(symbols, (0, 0, 1, 0), value=vocab_size)
        return Work(Job(size, 4 * size, length, length, 1), tokens, item, [table, self.network.start_symbol])

    def listening(self, table: Tensor, symbols: Tensor, n_states: int) -> Work:
        (length, batch), size = symbols.shape, table.shape[1]
        first_state = self.network.listening_state.expand(batch, -1)
        return Work(Job(size, 4 * size, length, n_states, 0), symbols, first_state, [table])


class CompiledTransformer(_Compiled):
    program = Program(transformer.forward, transformer.backward, jobs.transformer_tape, jobs.transformer_scratch)

    def speaking(self, item: Tensor, table: Tensor, symbols: Tensor) -> Work:
        network, (length, batch) = self.network, symbols.shape
        parts = [table, network.positions, network.next_marker]
        if network.decoder:
            from_item = [_cross_attention(layer.multihead_attn, item) for layer in network.layers]
            return Work(self._job(parts, length, 0, 0, placed=True), symbols, torch.cat(from_item, 1), parts)
        job = self._job(parts, length, 1, 1, placed=True)
        item_rows = torch.arange(job.marker + 1, job.marker + 1 + batch, device="cpu")
        return Work(job, torch.cat([item_rows[None], symbols]), None, [*parts, item])

    def listening(self, table: Tensor, symbols: Tensor, n_states: int) -> Work:
        parts = [table, self.network.positions, self.network.item_marker]
        return Work(self._job(parts, n_states, 0, symbols.shape[0] - n_states + 1, placed=False), symbols, None, parts)

    def _job(self, parts: list[Tensor], n_steps: int, first_symbol: int, n_seen: int, placed: bool) -> Job:
        layers, (vocab_size, size) = list(self.network.layers), parts[0].shape
        sizes = layers[0].self_attn.num_heads, len(layers), layers[0].linear1.weight.shape[0]
        rows = vocab_size, vocab_size + parts[1].shape[0]
        return Job(size, 4 * size, n_steps, n_steps, first_symbol, *sizes, n_seen, *rows, int(placed))


def _cross_attention(attention: Any, item: Tensor) -> Tensor:
    """Attention over a single item gives it all the weight, whatever the query."""
    values = slice(2 * item.shape[1], None)
    return attention.out_proj(F.linear(item, attention.in_proj_weight[values], attention.in_proj_bias[values]))
