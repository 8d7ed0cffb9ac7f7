"""The one-layer Transformer's speaking loop, with its gradient written out.

A token's value and its scores for every later step are computed once, when it is said. They are kept batch-last, so
that attention is a few wide vector operations in place of a tiny matrix product for each round and head. Weights get
their gradients after the loop, from all steps at once. `tests/twins.py` has the plain form that this must match.
"""

from typing import Any

import torch
from torch import Tensor
from torch.amp import custom_bwd, custom_fwd
from torch.autograd.function import once_differentiable

from egg_icc.agents.channel import as_one_hot, sum_rows_by_symbol

_layer_norm_backward = torch.ops.aten.native_layer_norm_backward.default
_relu_backward = torch.ops.aten.threshold_backward.default
_softmax_backward = torch._softmax_backward_data


class _Norm:
    """A layer norm that remembers each step."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.affine = weight, bias
        self.steps: list[tuple[Tensor, Tensor, Tensor]] = []
        self.d_affine: dict[int, list[Tensor]] = {}

    def forward(self, x: Tensor) -> Tensor:
        y, mean, inverse_std = torch.native_layer_norm(x, x.shape[1:], *self.affine, 1e-5)
        self.steps.append((x, mean, inverse_std))
        return y

    def backward(self, t: int, d_y: Tensor) -> Tensor:
        x, mean, inverse_std = self.steps[t]
        d_x, *self.d_affine[t] = _layer_norm_backward(d_y, x, x.shape[1:], mean, inverse_std, *self.affine, [True] * 3)
        return d_x

    def gradients(self) -> list[Tensor]:
        return [torch.stack(steps).sum(0) for steps in zip(*self.d_affine.values(), strict=True)]


def _values_and_scores(memory: Tensor, size: int, length: int) -> tuple[Tensor, Tensor]:
    """`[T, D + L * H, B]` -> values `[T, H, D / H, B]` and each step's scores `[L, T, H, B]`."""
    scores = memory[:, size:].unflatten(1, (length, -1)).transpose(0, 1)
    return memory[:, :size].unflatten(1, (scores.shape[2], -1)), scores


class TransformerLoop(torch.autograd.Function):
    """The memory's slots hold the current marker, then the item (in an encoder), then the symbols said so far."""

    @staticmethod
    @custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(
        ctx: Any,
        noise: Tensor,  # [L, B, V]; overwritten with the noisy logits
        temperature: float,
        item: Tensor,  # [B, D]: a token for an encoder, the cross-attention's output for a decoder
        table: Tensor,  # [V, D]
        readout: Tensor,  # [V, D]
        positions: Tensor,  # [L, D]
        markers: Tensor,  # [L, D]
        to_memory: Tensor,  # [D + L * H, D]: a token -> its value, and its score at each step
        to_output: Tensor,
        output_bias: Tensor,
        widen: Tensor,
        widen_bias: Tensor,
        narrow: Tensor,
        narrow_bias: Tensor,
        *norm_parameters: Tensor,  # weight and bias of each layer norm: two in an encoder, three in a decoder
    ) -> tuple[Tensor, Tensor]:
        (length, batch, _), size = noise.shape, item.shape[1]
        norms = [_Norm(*norm_parameters[i : i + 2]) for i in range(0, len(norm_parameters), 2)]
        decoder = len(norms) == 3
        first = 1 if decoder else 2  # the first symbol's slot
        tokens = item.new_empty(first + length - 1, batch, size)
        memory = item.new_empty(len(tokens), len(to_memory), batch)
        values, scores = _values_and_scores(memory, size, length)
        marker_memory = (markers @ to_memory.T).unsqueeze(2)
        if not decoder:
            torch.mm(to_memory, tokens[1].copy_(item).T, out=memory[1])

        symbols, best = torch.empty((length, batch), dtype=torch.long, device=item.device), item.new_empty(batch)
        mixed = item.new_empty(length, *values.shape[1:])
        mixed_rows, residuals, marker_slot = mixed.flatten(1, 2).mT, markers + output_bias, memory[0]
        output_t, widen_t, narrow_t, readout_t = to_output.T, widen.T, narrow.T, readout.T
        steps = []
        for t, (logits, said) in enumerate(zip(noise, symbols, strict=True)):
            seen = first + t
            marker_slot.copy_(marker_memory[t])
            weights = scores[t, :seen].softmax(0).unsqueeze(2)
            torch.sum(weights * values[:seen], dim=0, out=mixed[t])
            x = norms[0].forward(torch.addmm(residuals[t], mixed_rows[t], output_t))
            if decoder:
                x = norms[1].forward(x + item)
            wide = torch.addmm(widen_bias, x, widen_t).relu_()
            state = norms[-1].forward((x + narrow_bias).addmm_(wide, narrow_t))
            torch.max(logits.addmm_(state, readout_t), dim=1, out=(best, said))
            steps.append((weights, x, wide, state))
            if t + 1 < length:
                token = torch.index_select(table, 0, said, out=tokens[seen]).add_(positions[t])
                torch.mm(to_memory, token.T, out=memory[seen])

        ctx.save_for_backward(table, readout, markers, to_memory, to_output, widen, narrow)
        ctx.tape = noise, temperature, norms, tokens, memory, marker_memory, mixed_rows, symbols, steps
        return as_one_hot(symbols, noise), symbols.clone()

    @staticmethod
    @custom_bwd(device_type="cuda")
    @once_differentiable
    def backward(ctx: Any, d_one_hot: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        table, readout, markers, to_memory, to_output, widen, narrow = ctx.saved_tensors
        logits, temperature, norms, tokens, memory, marker_memory, mixed_rows, symbols, steps = ctx.tape
        (length, size), decoder = markers.shape, len(norms) == 3
        first = 1 if decoder else 2
        soft = (logits if temperature == 1 else logits / temperature).softmax(-1)
        from_logits, table_t = readout / temperature, table.T

        d_memory, d_tokens = torch.zeros_like(memory), torch.zeros_like(tokens)
        d_marker_memory = torch.empty_like(marker_memory).squeeze(2)
        values, _ = _values_and_scores(memory, size, length)
        d_values, d_scores = _values_and_scores(d_memory, size, length)
        marker_slot, d_marker_slot, head_shape = memory[0], d_memory[0], values.shape[1:]
        d_item, d_steps = torch.zeros_like(tokens[0]), []
        for t in reversed(range(length)):
            seen, (weights, _, wide, _), d_symbol = first + t, steps[t], d_one_hot[t]
            if t + 1 < length:  # every step that saw this symbol has by now added its part
                d_symbol = torch.addmm(d_symbol, torch.mm(d_memory[seen].T, to_memory, out=d_tokens[seen]), table_t)
            d_logit = _softmax_backward(d_symbol, soft[t], 1, soft.dtype)
            d_narrowed = norms[-1].backward(t, d_logit @ from_logits)
            d_wide = _relu_backward(d_narrowed @ narrow, wide, 0)
            d_x = torch.addmm(d_narrowed, d_wide, widen)
            if decoder:
                d_x = norms[1].backward(t, d_x)
                d_item += d_x
            d_attended = norms[0].backward(t, d_x)
            d_mixed = (to_output.T @ d_attended.T).view(head_shape)
            marker_slot.copy_(marker_memory[t])
            d_weights = (values[:seen] * d_mixed).sum(2, keepdim=True)
            d_values[:seen].addcmul_(weights, d_mixed)
            d_scores[t, :seen] = _softmax_backward(d_weights, weights, 0, soft.dtype).squeeze(2)
            torch.sum(d_marker_slot, dim=1, out=d_marker_memory[t])
            d_marker_slot.zero_()
            d_steps.append((d_logit, d_narrowed, d_wide, d_attended))

        x, wide, state = (torch.cat(rows) for rows in list(zip(*steps, strict=True))[1:])
        d_logit, d_narrowed, d_wide, d_attended = (torch.cat(rows) for rows in zip(*d_steps[::-1], strict=True))
        d_residuals, d_said = d_attended.view(length, -1, size).sum(1), d_tokens[first:]
        return (
            None,
            None,
            d_item if decoder else d_memory[1].T @ to_memory,
            sum_rows_by_symbol(d_said, symbols[:-1], len(table)),
            (d_logit.T @ state).div_(temperature),
            torch.cat([d_said.sum(1), markers.new_zeros(1, size)]),
            torch.addmm(d_residuals, d_marker_memory, to_memory),
            torch.addbmm(d_marker_memory.T @ markers, d_memory[1:], tokens[1:]),
            d_attended.T @ mixed_rows.flatten(0, 1),
            d_residuals.sum(0),
            d_wide.T @ x,
            d_wide.sum(0),
            d_narrowed.T @ wide,
            d_narrowed.sum(0),
            *(gradient for norm in norms for gradient in norm.gradients()),
        )
