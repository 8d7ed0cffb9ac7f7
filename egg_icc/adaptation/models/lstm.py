"""An LSTM over packed messages, with its backward pass written out.

A trial's update is six small batches of messages with very different lengths. Packing skips the padding, and one
autograd node in place of a dozen per word skips most of the overhead. Gates are in torch's order: i, f, g, o.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor


def _tanh_(x: Tensor) -> Tensor:
    """In place, through the sigmoid, which is several times faster on a CPU."""
    return x.mul_(2).sigmoid_().mul_(2).sub_(1)


def lstm_cell_(gates: Tensor, cell: Tensor | None) -> tuple[Tensor, Tensor]:
    """One step without gradients: `[B, 4H]`, `[B, H]` -> hidden state, cell. `gates` becomes the activations."""
    entry, forget, content, release = gates.chunk(4, dim=1)
    content.mul_(2)
    gates.sigmoid_()
    new_cell = entry * content.mul_(2).sub_(1)
    if cell is not None:
        new_cell.addcmul_(forget, cell)
    return _tanh_(new_cell.clone()).mul_(release), new_cell


class _PackedLSTM(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, recurrent: Tensor, sizes: list[int]) -> Tensor:
        gates = inputs.clone()
        hiddens: list[Tensor] = []
        cells: list[Tensor] = []
        transposed = recurrent.t().contiguous()
        for step, size in zip(gates.split(sizes), sizes, strict=True):
            if hiddens:
                step.addmm_(hiddens[-1][:size], transposed)
            hidden, cell = lstm_cell_(step, cells[-1][:size] if cells else None)
            hiddens.append(hidden)
            cells.append(cell)
        states = torch.cat(hiddens)
        ctx.sizes = sizes
        ctx.save_for_backward(gates, torch.cat(cells), states, recurrent)
        return states

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor, Tensor, None]:
        gates, cells, states, recurrent = ctx.saved_tensors
        sizes, first = ctx.sizes, ctx.sizes[0]
        starts = [0, *accumulate(sizes)]
        steps_back = torch.tensor(sizes[:-1], dtype=torch.long).repeat_interleave(torch.tensor(sizes[1:]).long())
        previous = torch.arange(first, len(gates)) - steps_back

        # All that does not depend on later steps is computed for every word at once.
        entry, forget, content, release = gates.chunk(4, dim=1)
        squashed = _tanh_(cells.clone())
        d_gates = torch.addcmul(gates, gates, gates, value=-1)
        d_entry, d_forget, d_content, d_release = d_gates.chunk(4, dim=1)
        d_entry.mul_(content)
        d_forget[:first] = 0
        d_forget[first:].mul_(cells.index_select(0, previous))
        torch.addcmul(entry, entry * content, content, value=-1, out=d_content)
        d_release.mul_(squashed)
        d_cells = torch.addcmul(release, states, squashed, value=-1)

        d_states = d_states.clone()
        by_gate = d_gates.view(len(gates), 4, -1)
        carried = None
        for t in reversed(range(len(sizes))):
            now = slice(starts[t], starts[t + 1])
            d_state = d_states[now]
            d_cell = d_cells[now].mul_(d_state)
            if carried is not None:
                d_cell[: len(carried)].add_(carried)
            by_gate[now, :3].mul_(d_cell[:, None])
            d_release[now].mul_(d_state)
            if t > 0:
                d_states[starts[t - 1] : starts[t - 1] + sizes[t]].addmm_(d_gates[now], recurrent)
                carried = d_cell.mul_(forget[now])
        return d_gates, d_gates[first:].t() @ states.index_select(0, previous), None


def packed_lstm(inputs: Tensor, recurrent: Tensor, sizes: Sequence[int]) -> Tensor:
    """Hidden states `[T, H]` from a zero state.

    `inputs` `[T, 4H]` is the input's share of the gates, packed as by `pack_sequence`: `sizes[t]` rows for step t.
    """
    return _PackedLSTM.apply(inputs, recurrent, list(sizes))
