"""Hearing and speaking whole messages, as functions of torch's autograd.

Both end with the same `weights`: the first states, the embeddings, and the cell's four weights in torch's order.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from egg_icc.agents.channel import as_one_hot
from egg_icc.agents.kernels import choosing
from egg_icc.agents.kernels.compiling import run
from egg_icc.agents.recurrent.inputs import Inputs
from egg_icc.agents.recurrent.memory import empty, zeros
from egg_icc.agents.recurrent.products import Affine, add_to_rows, column_sums, outer_product
from egg_icc.agents.recurrent.pruning import rows_with_gradient
from egg_icc.agents.recurrent.steps import Backward, CellStep, Forward, Gates, Tape, by_step, select


class Hearing(NamedTuple):
    """All of a listener's pass that takes no gradient."""

    gates: Gates
    for_gradient: bool
    steps: list[CellStep]
    is_tree: bool
    """False if each step has one row for each message."""


class Hear(torch.autograd.Function):
    """The states of all steps, end to end. `shares` `[L, B, V]` are those of the steps, if they have any."""

    @staticmethod
    def forward(ctx: Any, plan: Hearing, shares: Tensor | None, *weights: Tensor) -> Tensor:
        ctx.is_tree = plan.is_tree
        n_shares = 0 if shares is None else shares.shape[2]
        forward, tape = _begin(ctx, plan, plan.steps, n_shares, weights)
        for number, step in enumerate(plan.steps):
            forward.take(number, step)
        states = torch.from_numpy(tape.all_states)
        ctx.save_for_backward(states, torch.from_numpy(tape.all_records), shares, *weights)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        d_states = to_array(d_output)
        if ctx.is_tree:
            rows = [np.arange(step.size) for step in ctx.steps]
            d_steps: Any = by_step(d_states, ctx.steps)
        else:
            d_steps = d_states.reshape(len(ctx.steps), -1, d_states.shape[1])
            rows = rows_with_gradient(d_steps)
        backward, _ = _begin_backward(ctx, rows)
        d_shares = zeros(*d_steps.shape[:2], ctx.inputs.n_shares) if ctx.needs_input_grad[1] else None
        for number in reversed(range(len(rows))):
            d_step = backward.take(number, ctx.steps[number], select(d_steps[number], rows[number]))
            if d_shares is not None:
                add_to_rows(d_shares[number], rows[number], d_step)
        return None, *_to_tensors(d_shares, *backward.totals())


class Speaking(NamedTuple):
    """All of a speaker's pass that takes no gradient."""

    gates: Gates
    for_gradient: bool
    length: int
    noise: Tensor | None
    output: Literal["logits", "hard", "relaxed"]


class Speak(torch.autograd.Function):
    """The symbols `[L, B]`, and their logits or one-hots `[L, B, V]`. The last embedding is the start symbol's."""

    @staticmethod
    def forward(
        ctx: Any, plan: Speaking, temperature: Any, output_weight: Tensor, output_bias: Tensor | None, *weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        shape = (plan.length, len(weights[0]))
        vocab_size = len(output_weight)
        # A Gumbel symbol has shares, which carry its gradient. A REINFORCE symbol has none.
        ctx.n_shares = 0 if plan.output == "logits" else vocab_size
        ctx.sharpness = 1 / float(temperature)
        ctx.output_weight = to_array(output_weight)
        ctx.shares = empty(*shape, ctx.n_shares)
        symbols = np.empty(shape, np.int64)
        logits = empty(*shape, vocab_size)
        noise = zeros(*shape, 1) if plan.noise is None else to_array(plan.noise)
        to_logits = Affine(ctx.output_weight.T, None if output_bias is None else to_array(output_bias))

        steps = _own_steps(plan, symbols, ctx.shares)
        forward, tape = _begin(ctx, plan, steps, ctx.n_shares, weights)
        for number, step in enumerate(steps):
            step_logits = to_logits(forward.take(number, step))
            noisy = step_logits + noise[number]
            noisy.argmax(1, out=symbols[number])
            if ctx.n_shares:
                run(choosing.softmax, ctx.shares[number], noisy, symbols[number], ctx.sharpness)
            logits[number] = noisy if ctx.n_shares else step_logits

        said = torch.from_numpy(symbols.copy())
        if plan.output == "hard":
            output = as_one_hot(said, vocab_size, output_weight)
        else:
            output = torch.from_numpy(ctx.shares if ctx.n_shares else logits)
        ctx.noisy_logits = logits if ctx.n_shares and ctx.needs_input_grad[1] else None
        relaxed = output if plan.output == "relaxed" else None
        ctx.save_for_backward(*_to_tensors(tape.all_states, tape.all_records), relaxed, output_weight, *weights)
        ctx.mark_non_differentiable(said)
        ctx.set_materialize_grads(False)
        return said, output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, _: None, d_output: Tensor | None) -> tuple[Tensor | None, ...]:
        if d_output is None:
            return (None,) * len(ctx.needs_input_grad)
        d_logits = d_output.numpy().copy()  # it becomes that of the logits, from the last step to the first
        rows = rows_with_gradient(d_logits)
        backward, tape = _begin_backward(ctx, rows)
        to_states = Affine(ctx.output_weight)
        for number in reversed(range(len(rows))):
            if ctx.n_shares:
                run(choosing.softmax_backward, d_logits[number], ctx.shares[number], ctx.sharpness)
            d_shares = backward.take(number, ctx.steps[number], to_states(select(d_logits[number], rows[number])))
            if d_shares is not None:
                add_to_rows(d_logits[number - 1], rows[number], d_shares)

        d_temperature = None
        if ctx.noisy_logits is not None:
            d_temperature = np.asarray(-ctx.sharpness * (d_logits * ctx.noisy_logits).sum())
        d_logits = d_logits.reshape(-1, d_logits.shape[2])
        d_output_weight = outer_product(d_logits, tape.all_states)
        d_output_bias = column_sums(d_logits) if ctx.needs_input_grad[3] else None
        return None, *_to_tensors(d_temperature, d_output_weight, d_output_bias, *backward.totals())


def _own_steps(plan: Speaking, symbols: np.ndarray, shares: np.ndarray) -> list[CellStep]:
    """A speaker hears the start symbol, and then what it has just said. The arrays are filled as it speaks."""
    batch = symbols.shape[1]
    steps = [CellStep(batch, None, np.full(batch, -1))]
    for number in range(plan.length - 1):
        heard = None if plan.output == "relaxed" else symbols[number]
        steps.append(CellStep(batch, None, heard, None if plan.output == "logits" else shares[number]))
    return steps


def _begin(
    ctx: Any, plan: Hearing | Speaking, steps: list[CellStep], n_shares: int, weights: Sequence[Tensor]
) -> tuple[Forward, Tape]:
    ctx.first_states, embeddings, input_weight, ctx.weight, input_bias, bias = map(to_array, weights)
    ctx.gates = plan.gates
    ctx.steps = steps
    tape = Tape.blank(plan.gates, ctx.first_states, steps, plan.for_gradient)
    ctx.inputs = Inputs(embeddings, input_weight, input_bias, len(tape.all_states), n_shares)
    return Forward(plan.gates, ctx.inputs, ctx.weight, bias, tape), tape


def _begin_backward(ctx: Any, rows: list[np.ndarray]) -> tuple[Backward, Tape]:
    """The tape is saved as tensors so that autograd frees it, and the rest so that it notices a change in place."""
    states, records, *_ = ctx.saved_tensors
    tape = Tape(ctx.first_states, to_array(states), to_array(records), ctx.steps)
    return Backward(ctx.gates, ctx.inputs, ctx.weight, tape, rows), tape


def to_array(x: Tensor) -> np.ndarray:
    """For a tensor that takes no gradient, or within a function of autograd."""
    return x.contiguous().numpy()


def _to_tensors(*arrays: np.ndarray | None) -> list[Tensor | None]:
    return [None if x is None else torch.from_numpy(x) for x in arrays]
