"""The LSTM's speaking loop, with its gradient written out.

Each symbol depends on the one before, so the loop cannot be a fused kernel, and under autograd most of its time goes
to bookkeeping. Here the two loops do only what is sequential, and the rest is done for all steps at once.
`tests/twins.py` has the plain form that this must match.
"""

from typing import Any

import torch
from torch import Tensor
from torch.amp import custom_bwd, custom_fwd
from torch.autograd.function import once_differentiable

from egg_icc.agents.channel import as_one_hot, sum_rows_by_symbol

_sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
_tanh_backward = torch.ops.aten.tanh_backward.grad_input


class RecurrentLoop(torch.autograd.Function):
    @staticmethod
    @custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(
        ctx: Any,
        item: Tensor,  # [B, D], the first hidden state
        gate_table: Tensor,  # [V + 1, 4D], what each symbol adds to the gates; the last row is the start symbol's
        recurrence: Tensor,  # [4D, D]
        readout: Tensor,  # [V, D]
        noise: Tensor,  # [L, B, V]; overwritten with the noisy logits
        temperature: float,
    ) -> tuple[Tensor, Tensor]:
        (length, batch, vocab_size), size = noise.shape, item.shape[1]
        gates = item.new_empty(length, batch, 4 * size)
        hiddens, cells = item.new_empty(2, length + 1, batch, size)
        proposals, squashed = item.new_empty(2, length, batch, size)
        symbols = torch.full((length + 1, batch), vocab_size, device=item.device)
        hiddens[0], cells[0] = item, 0.0

        # tanh(x) = 2 sigmoid(2x) - 1, and sigmoid is several times quicker on some CPUs.
        doubled = item.new_ones(4 * size)
        doubled[2 * size : 3 * size] = 2.0
        table, to_gates, to_logits = gate_table * doubled, recurrence.T * doubled, readout.T.contiguous()
        minus_one, best = item.new_full((), -1.0), item.new_empty(batch)

        h, c, said = hiddens.unbind(), cells.unbind(), symbols.unbind()
        steps = zip(gates, *gates.chunk(4, dim=2), proposals, squashed, noise, strict=True)
        for t, (all_gates, write, keep, proposal_gate, read, proposal, squashed_cell, logits) in enumerate(steps):
            torch.index_select(table, 0, said[t], out=all_gates).addmm_(h[t], to_gates).sigmoid_()
            torch.add(minus_one, proposal_gate, alpha=2, out=proposal)
            cell = torch.mul(keep, c[t], out=c[t + 1]).addcmul_(write, proposal)
            torch.add(minus_one, (cell + cell).sigmoid_(), alpha=2, out=squashed_cell)
            torch.mul(read, squashed_cell, out=h[t + 1])
            torch.max(logits.addmm_(h[t + 1], to_logits), dim=1, out=(best, said[t + 1]))

        ctx.save_for_backward(gate_table, recurrence, readout)
        ctx.tape = gates, hiddens, cells, proposals, squashed, symbols, noise, temperature
        return as_one_hot(symbols[1:], noise), symbols[1:].clone()

    @staticmethod
    @custom_bwd(device_type="cuda")
    @once_differentiable
    def backward(ctx: Any, d_one_hot: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gate_table, recurrence, readout = ctx.saved_tensors
        gates, hiddens, cells, proposals, squashed, symbols, logits, temperature = ctx.tape
        length, batch, size = proposals.shape
        soft = (logits if temperature == 1 else logits / temperature).softmax(-1)

        # Local slopes, for all steps at once. The loop scales them in place into the gates' gradients.
        write, keep, _, read = gates.chunk(4, dim=2)
        d_gates = torch.empty_like(gates)
        d_write, d_keep, d_proposal, d_read = d_gates.chunk(4, dim=2)
        _sigmoid_backward(proposals, write, grad_input=d_write)
        _sigmoid_backward(cells[:-1], keep, grad_input=d_keep)
        _tanh_backward(write, proposals, grad_input=d_proposal)
        _sigmoid_backward(squashed, read, grad_input=d_read)
        hidden_by_cell = _tanh_backward(read, squashed, grad_input=torch.empty_like(squashed))
        d_cell_gates = d_gates.view(length, batch, 4, size)[:, :, :3]

        d_logits = torch.empty_like(soft)
        d_hidden, d_cell = gates.new_zeros(2, batch, size)
        from_logits, to_symbols = readout / temperature, gate_table[:-1].T.contiguous()
        later: Tensor | None = None
        for t in reversed(range(length)):
            d_symbol = d_one_hot[t] if later is None else torch.addmm(d_one_hot[t], later, to_symbols)
            d_logit = torch._softmax_backward_data(d_symbol, soft[t], 1, soft.dtype, grad_input=d_logits[t])
            d_hidden.addmm_(d_logit, from_logits)
            d_cell.addcmul_(d_hidden, hidden_by_cell[t])
            d_cell_gates[t].mul_(d_cell.unsqueeze(1))
            d_read[t].mul_(d_hidden)
            d_cell.mul_(keep[t])
            later = d_gates[t]
            d_hidden = later @ recurrence

        return (
            d_hidden,
            sum_rows_by_symbol(d_gates, symbols[:-1], len(gate_table)),
            d_gates.flatten(0, 1).T @ hiddens[:-1].flatten(0, 1),
            (d_logits.flatten(0, 1).T @ hiddens[1:].flatten(0, 1)).div_(temperature),
            None,
            None,
        )
