"""The kernels as functions of torch's autograd. All their tensors are contiguous."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from egg_icc.agents.channel import as_one_hot
from egg_icc.agents.embeddings import GAIN
from egg_icc.agents.kernels import items as item_kernels
from egg_icc.agents.kernels import transformer
from egg_icc.agents.kernels.choice import SPARSE_SHARE
from egg_icc.agents.kernels.compiling import run
from egg_icc.agents.kernels.items import ItemJob
from egg_icc.agents.kernels.jobs import Job, transformer_scratch, transformer_tape
from egg_icc.agents.kernels.lanes import WIDTH
from egg_icc.agents.network import Speech


class KernelPlan(NamedTuple):
    """All of a pass that takes no gradient."""

    job: Job
    tokens: Tensor
    n_parts: int
    speech: Speech | None
    gives_states: bool
    keeps: bool


def address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def whole_tiles(n: int) -> int:
    return n + -n % WIDTH


class Pass(torch.autograd.Function):
    """A Transformer's states, or else its message's one-hots. With a `speech`, it fills in its tokens as it goes.

    `one_hot` is that of the tokens that a listener hears, and only takes its gradient. `inputs` are the job's parts,
    then its weights. torch aligns a new tensor to 64 bytes, as a tile needs.
    """

    @staticmethod
    def forward(ctx: Any, plan: KernelPlan, one_hot: Tensor | None, context: Tensor | None, *inputs: Any) -> Tensor:
        job, tokens, n_parts, speech, gives_states, keeps = plan
        table = inputs[0]
        sizes, batch = [part.numel() for part in inputs[:n_parts]], tokens.shape[1]
        numbers, n_rows = np.array([*sizes, *map(address, inputs)], np.int64), whole_tiles(sum(sizes) // job.hidden)
        rows, listed = table.new_empty(n_rows * (job.row_size + job.hidden)), numbers.ctypes.data
        states = table.new_zeros(job.n_steps, batch, job.hidden) if gives_states else None
        job = job._replace(
            batch=batch,
            vocab_size=table.shape[0],
            n_parts=n_parts,
            n_rows=n_rows,
            speaks=int(speech is not None),
            keeps=int(keeps),
            tokens=address(tokens),
            part_sizes=listed,
            parts=listed + 8 * n_parts,
            weights=listed + 16 * n_parts,
            context=address(context),
            noise=address(speech.noise) if speech else 0,
            states=address(states),
            rows=address(rows),
        )
        tape = table.new_empty(transformer_tape(job) * (batch if keeps else WIDTH))
        scratch = table.new_empty(transformer_scratch(job) * WIDTH)
        run(
            transformer.forward,
            job._replace(tape=address(tape), scratch=address(scratch)),
            float(speech.logit_factor) if speech else 1.0,
        )
        ctx.save_for_backward(tokens, rows, tape, context, *inputs)
        ctx.job = job
        ctx.sizes = sizes
        ctx.sharpness = float(speech.logit_factor / speech.temperature) if speech else 1.0
        return as_one_hot(tokens[job.first_symbol :], job.vocab_size, table) if states is None else states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        # Hooks may have moved what was saved, so every address is taken anew.
        saved: list[Any] = [x if x is None else x.contiguous() for x in ctx.saved_tensors]
        tokens, rows, tape, context, *inputs = saved
        d_context, *gradients = (x if x is None else torch.zeros_like(x) for x in (context, *inputs))
        job, d_output, d_rows = ctx.job, d_output.contiguous(), torch.empty_like(rows)
        d_heard = rows.new_zeros(tokens.shape[0], job.batch, job.vocab_size) if ctx.needs_input_grad[1] else None
        numbers = np.array([*ctx.sizes, *map(address, inputs), *map(address, gradients)], np.int64)
        parts = numbers.ctypes.data + 8 * job.n_parts
        d_parts = parts + 8 * len(inputs)
        job = job._replace(
            tokens=address(tokens),
            part_sizes=parts - 8 * job.n_parts,
            parts=parts,
            weights=parts + 8 * job.n_parts,
            context=address(context),
            states=address(d_output) if job.states else 0,
            rows=address(rows),
            tape=address(tape),
            d_parts=d_parts,
            d_weights=d_parts + 8 * job.n_parts,
            d_context=address(d_context),
            d_rows=address(d_rows),
            d_one_hot=address(d_heard if job.states else d_output),
        )
        scratch = rows.new_empty(transformer_scratch(job) * WIDTH)
        run(transformer.backward, job._replace(scratch=address(scratch)), ctx.sharpness)
        return None, d_heard, d_context, *gradients


class TooDense(Exception):
    """The items have so many features that a matrix product is quicker."""


class Embed(torch.autograd.Function):
    """Items `[n, F]`, embedded, normalised and scaled. The items get no gradient.

    With `encoded` `[B, N, D]` they are contexts `[B, K, F]`, and the result is their scores `[B, N, K]`.
    """

    @staticmethod
    def forward(ctx: Any, items: Tensor, encoded: Tensor | None, weight: Tensor, bias: Tensor, scale: float) -> Tensor:
        (n_features, size), n_items = weight.shape, math.prod(items.shape[:-1])
        room = int(SPARSE_SHARE * items.numel()) + 128
        grouping = (1, 0) if encoded is None else (items.shape[1], encoded.shape[1])
        features = items.new_empty(n_items + 1 + room, dtype=torch.long)
        kept = items.new_empty(n_items * (size + 1) + room + size)
        output = items.new_empty((n_items, size) if encoded is None else (items.shape[0], *grouping[::-1]))
        addresses = map(address, (items, features, kept, encoded, weight, bias, output))
        job = ItemJob(n_items, n_features, size, GAIN, room, *grouping, *addresses)
        run(item_kernels.forward, job, scale)
        if features.numpy()[0] < 0:
            raise TooDense
        ctx.save_for_backward(encoded)
        ctx.job, ctx.kept, ctx.scale = job, (features, kept), scale
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        job, d_output, (encoded,) = ctx.job, d_output.contiguous(), ctx.saved_tensors
        d_weight, d_bias = d_output.new_zeros(job.n_features, job.hidden), d_output.new_zeros(job.hidden)
        encoded = None if encoded is None else encoded.contiguous()
        d_encoded = None if encoded is None else torch.zeros_like(encoded)
        addresses = map(address, (encoded, d_weight, d_bias, d_output, d_encoded))
        run(item_kernels.backward, (*job[:-5], *addresses), ctx.scale)
        return None, d_encoded, d_weight, d_bias, None
