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
from egg_icc.agents.recurrent.inputs import Inputs
from egg_icc.agents.recurrent.products import Affine, empty, product
from egg_icc.agents.recurrent.pruning import rows_with_gradient
from egg_icc.agents.recurrent.steps import Backward, Forward, Gates, Step, Tape, select


class Hearing(NamedTuple):
    """All of a listener's pass that takes no gradient."""

    gates: Gates
    for_gradient: bool
    steps: list[Step]
    is_tree: bool
    """False if each step has one row for each message."""


class Hear(torch.autograd.Function):
    """The states of all steps, end to end. `shares` `[L, B, V]` are those of the steps, if they have any."""

    @staticmethod
    def forward(ctx: Any, plan: Hearing, shares: Tensor | None, *weights: Tensor) -> Tensor:
        sizes = [len(step.parents) for step in plan.steps]
        forward, tape = _begin(ctx, plan, sizes, 0 if shares is None else shares.shape[2], weights)
        for number, step in enumerate(plan.steps):
            forward.take(number, step)
        states = torch.from_numpy(tape.all_states)
        ctx.save_for_backward(states, torch.from_numpy(tape.all_records), *weights, shares)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        steps = ctx.plan.steps
        d_states = to_array(d_output)
        if ctx.plan.is_tree:
            rows = [np.arange(size) for size in ctx.sizes]
            d_steps: Any = np.split(d_states, np.cumsum(ctx.sizes[:-1]))
        else:
            d_steps = d_states.reshape(len(steps), ctx.sizes[0], -1)
            rows = rows_with_gradient(d_steps)
        backward, _, (shares,) = _begin_backward(ctx, rows)
        d_shares = None if shares is None else np.zeros_like(shares)
        for number in reversed(range(len(rows))):
            d_step = backward.take(number, steps[number], select(d_steps[number], rows[number]))
            if d_shares is not None:
                d_shares[number, rows[number]] = d_step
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
        batch = len(weights[0])
        vocab_size = len(output_weight)
        n_shares = 0 if plan.output == "logits" else vocab_size
        forward, tape = _begin(ctx, plan, [batch] * plan.length, n_shares, weights)
        to_logits = Affine(to_array(output_weight).T, None if output_bias is None else to_array(output_bias))
        noise = None if plan.noise is None else to_array(plan.noise)
        ctx.sharpness = 1 / float(temperature)

        symbols = np.empty((plan.length, batch), np.int64)
        logits = empty(plan.length, batch, vocab_size)
        shares = empty(plan.length, batch, n_shares)
        for number in range(plan.length):
            logits[number] = to_logits(forward.take(number, _own_step(plan, number, symbols, shares)))
            noisy = logits[number] if noise is None else logits[number] + noise[number]
            noisy.argmax(1, out=symbols[number])
            if n_shares:
                logits[number] = noisy
                torch.softmax(torch.from_numpy(noisy * ctx.sharpness), 1, out=torch.from_numpy(shares[number]))

        said, scores, soft = _to_tensors(symbols, logits, shares)
        assert said is not None and scores is not None and soft is not None
        learns_temperature = ctx.needs_input_grad[1] and plan.output != "logits"
        kept = _to_tensors(tape.all_states, tape.all_records)
        ctx.save_for_backward(*kept, *weights, output_weight, said, soft, scores if learns_temperature else None)
        ctx.plan = plan._replace(noise=None)
        ctx.mark_non_differentiable(said)
        if plan.output == "hard":
            return said, as_one_hot(said, vocab_size, soft)
        return said, scores if plan.output == "logits" else soft

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, _: Tensor, d_output: Tensor) -> tuple[Tensor | None, ...]:
        # It becomes the gradient of the logits, from the last step to the first.
        d_logits = d_output.clone(memory_format=torch.contiguous_format).numpy()
        rows = rows_with_gradient(d_logits)
        backward, tape, (output_weight, symbols, shares, noisy_logits) = _begin_backward(ctx, rows)
        to_states = Affine(output_weight)
        for number in reversed(range(len(rows))):
            d_step = d_logits[number]
            if ctx.plan.output != "logits":
                d_step -= np.einsum("ij,ij->i", d_step, shares[number])[:, None]
                d_step *= shares[number]
                d_step *= ctx.sharpness
            step = _own_step(ctx.plan, number, symbols, shares)
            d_shares = backward.take(number, step, to_states(select(d_step, rows[number])))
            if d_shares is not None:
                d_logits[number - 1, rows[number]] += d_shares

        d_temperature = None
        if noisy_logits is not None:
            d_temperature = -ctx.sharpness * (d_logits * noisy_logits).sum(keepdims=True).reshape(())
        d_logits = d_logits.reshape(-1, len(output_weight))
        d_output_weight = product(d_logits.T, tape.all_states)
        d_output_bias = np.einsum("ij->j", d_logits) if ctx.needs_input_grad[3] else None
        return None, *_to_tensors(d_temperature, d_output_weight, d_output_bias, *backward.totals())


def _own_step(plan: Speaking, number: int, symbols: np.ndarray, shares: np.ndarray) -> Step:
    """A speaker hears the start symbol, and then what it has just said."""
    batch = symbols.shape[1]
    parents = np.arange(batch)
    if number == 0:
        return Step(parents, np.full(batch, -1))
    return Step(
        parents,
        None if plan.output == "relaxed" else symbols[number - 1],
        None if plan.output == "logits" else shares[number - 1],
    )


def _begin(
    ctx: Any, plan: Hearing | Speaking, sizes: list[int], n_shares: int, weights: Sequence[Tensor]
) -> tuple[Forward, Tape]:
    first_states, embeddings, input_weight, weight, input_bias, bias = map(to_array, weights)
    ctx.plan = plan
    ctx.sizes = sizes
    ctx.inputs = Inputs(embeddings, input_weight, input_bias, sum(sizes), n_shares)
    tape = Tape.blank(plan.gates, first_states, sizes, plan.for_gradient)
    return Forward(plan.gates, ctx.inputs, weight, bias, tape), tape


def _begin_backward(ctx: Any, rows: list[np.ndarray]) -> tuple[Backward, Tape, list[Any]]:
    """Also what was saved after the tape and the weights. The tape is among the saved, so that autograd frees it."""
    saved: list[Any] = [None if x is None else to_array(x) for x in ctx.saved_tensors]
    states, records, first_states, _, _, weight, _, _, *others = saved
    tape = Tape(first_states, states, records, ctx.sizes)
    return Backward(ctx.plan.gates, ctx.inputs, weight, tape, rows), tape, others


def to_array(x: Tensor) -> np.ndarray:
    return x.detach().contiguous().numpy()


def _to_tensors(*arrays: np.ndarray | None) -> list[Tensor | None]:
    return [None if x is None else torch.from_numpy(np.asarray(x)) for x in arrays]
