"""An LSTM over packed messages. Gates are in torch's order: i, f, g, o.

A trial's update is six small batches of messages with very different lengths. Packing skips the padding. The kernels
then take one call each way, without Python's lock, so that several players' updates really run at once.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from egg_icc.agents.kernels import packed
from egg_icc.agents.kernels.compiling import run
from egg_icc.agents.kernels.suitable import suit


def lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """One step: `[B, 4H]`, `[B, H]` -> hidden state, cell."""
    write, keep, proposal, read = gates.chunk(4, dim=1)
    cell = keep.sigmoid() * cell + write.sigmoid() * proposal.tanh()
    return read.sigmoid() * cell.tanh(), cell


def plain_lstm(inputs: Tensor, recurrent: Tensor, sizes: Sequence[int]) -> Tensor:
    hidden = cell = inputs.new_zeros(sizes[0], recurrent.shape[1])
    states = []
    for step in inputs.split([*sizes]):
        hidden, cell = lstm_cell(step.addmm(hidden[: len(step)], recurrent.t()), cell[: len(step)])
        states.append(hidden)
    return torch.cat(states)


def _run(kernel: Any, starts: Tensor, matrix: Tensor, gates: Tensor, *others: Tensor) -> None:
    panels = matrix.unflatten(1, (-1, packed.PANEL)).transpose(0, 1).contiguous()
    addresses = (tensor.data_ptr() for tensor in (starts, panels, gates, *others))
    run(kernel, packed.PackedJob(gates.shape[1] // 4, len(starts) - 1, *addresses), 0.0)


class _OnKernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, recurrent: Tensor, sizes: Sequence[int]) -> Tensor:
        gates = inputs.clone(memory_format=torch.contiguous_format)
        starts = torch.tensor([0, *accumulate(sizes)])
        cells, states = (inputs.new_empty(len(inputs), recurrent.shape[1]) for _ in range(2))
        _run(packed.forward, starts, recurrent.t(), gates, cells, states)
        ctx.save_for_backward(starts, gates, cells, states, recurrent)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor, Tensor, None]:
        starts, gates, cells, states, recurrent = ctx.saved_tensors
        sizes = starts.diff()
        first = int(starts[1])
        d_states = d_states.clone(memory_format=torch.contiguous_format)
        d_gates = torch.empty_like(gates)
        _run(packed.backward, starts, recurrent, gates, cells, d_states, d_gates, torch.zeros_like(cells[:first]))
        previous = torch.arange(first, len(gates)) - sizes[:-1].repeat_interleave(sizes[1:])
        return d_gates, d_gates[first:].t() @ states.index_select(0, previous), None


def packed_lstm(inputs: Tensor, recurrent: Tensor, sizes: Sequence[int]) -> Tensor:
    """Hidden states `[T, H]` from a zero state, given the `recurrent` weights `[4H, H]`.

    `inputs` `[T, 4H]` is the input's share of the gates, packed as by `pack_sequence`: `sizes[t]` rows for step t.
    """
    hidden = recurrent.shape[1]
    # The kernels check no bounds.
    fits = inputs.shape == (sum(sizes), 4 * hidden) and len(recurrent) == 4 * hidden and hidden % packed.PANEL == 0
    return (_OnKernels.apply if suit(inputs, recurrent) and fits else plain_lstm)(inputs, recurrent, sizes)
