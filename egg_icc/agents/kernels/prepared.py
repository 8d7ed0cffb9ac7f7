"""Kernel calls whose memory and addresses are settled once, and that then run again and again without autograd."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._utils import _unflatten_dense_tensors

from egg_icc.agents.embeddings import GAIN
from egg_icc.agents.kernels import items as item_kernels
from egg_icc.agents.kernels.autograd import address, whole_tiles
from egg_icc.agents.kernels.compiling import run
from egg_icc.agents.kernels.items import ItemJob
from egg_icc.agents.kernels.lanes import WIDTH
from egg_icc.agents.kernels.networks import Work


class Gradients:
    """Called with a tensor, it gives the buffer for its gradient. Those of the `parameters` are parts of `flat`."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.flat = parameters[0].new_zeros(sum(x.numel() for x in parameters))
        self.parameters, self._to_clear = parameters, [self.flat]
        self._buffers = dict(zip(parameters, _unflatten_dense_tensors(self.flat, parameters), strict=True))
        self.used: set[int] = set()
        """The ids of those that were asked for."""

    def __call__(self, x: Tensor) -> Tensor:
        if x not in self._buffers:
            self._buffers[x] = x.new_zeros(x.shape)
            self._to_clear.append(self._buffers[x])
        self.used.add(id(x))
        return self._buffers[x]

    def clear(self) -> None:
        for buffer in self._to_clear:
            buffer.zero_()


class PreparedPass:
    """A network's pass over `work`. With `noise` it speaks, and without it gives out its `states`.

    `d_one_hot` is the message's gradient, which a speaker reads and a listener adds to.
    """

    def __init__(self, path: Any, work: Work, noise: Tensor | None, d_one_hot: Tensor, gradient: Gradients) -> None:
        (job, tokens, context, parts), inputs = work, [*work.parts, *path.weights]
        table, sizes, batch = parts[0], [part.numel() for part in parts], tokens.shape[1]
        gradients = [x if x is None else gradient(x) for x in inputs]
        numbers = np.array([*sizes, *map(address, inputs), *map(address, gradients)], np.int64)
        n_rows, listed = whole_tiles(sum(sizes) // job.hidden), numbers.ctypes.data + 8 * len(parts)
        rows, d_rows = (table.new_empty(n_rows * (job.row_size + job.hidden)) for _ in range(2))
        self.path, self.context, self.states = path, context, table.new_empty(batch, job.hidden)
        job = job._replace(
            batch=batch,
            vocab_size=len(table),
            n_parts=len(parts),
            n_rows=n_rows,
            speaks=int(noise is not None),
            keeps=1,
            tokens=address(tokens),
            part_sizes=numbers.ctypes.data,
            parts=listed,
            weights=listed + 8 * len(parts),
            context=address(context),
            noise=address(noise),
            states=address(self.states),
            rows=address(rows),
            d_parts=listed + 8 * len(inputs),
            d_weights=listed + 8 * (len(inputs) + len(parts)),
            d_context=0 if context is None else address(gradient(context)),
            d_rows=address(d_rows),
            d_one_hot=address(d_one_hot),
        )
        tape, scratch = (
            table.new_empty(path.program.tape(job) * batch),
            table.new_empty(path.program.scratch(job) * WIDTH),
        )
        job = job._replace(tape=address(tape), scratch=address(scratch))
        self._forward, self._backward = tuple(job), tuple(job._replace(states=address(gradient(self.states))))
        self._alive = work, noise, d_one_hot, numbers, rows, d_rows, tape, scratch

    def forward(self, scale: float = 1.0) -> None:
        self.states.zero_()
        run(self.path.program.forward, self._forward, scale)

    def backward(self, sharpness: float = 1.0) -> None:
        run(self.path.program.backward, self._backward, sharpness)


class PreparedEmbedding:
    """`n` items, embedded, normalised and scaled, in the first rows of `output`."""

    def __init__(self, linear: Any, n: int, n_rows: int, scale: float, gradient: Gradients) -> None:
        weight, bias, (n_features, size) = linear.weight, linear.bias, linear.weight.shape
        room = n * n_features + 64
        features, kept = (
            weight.new_empty(n + 1 + room, dtype=torch.long),
            weight.new_empty(n * (size + 1) + room + size),
        )
        self.output, self._scale, self._alive = weight.new_zeros(n_rows, size), scale, (features, kept)
        start = n, n_features, size, GAIN, room, 1, 0, 0, address(features), address(kept), 0
        self._forward = ItemJob(*start, *map(address, (weight, bias, self.output)))
        self._backward = ItemJob(*start, *(address(gradient(x)) for x in (weight, bias, self.output)))

    def forward(self, items: Tensor) -> None:
        run(item_kernels.forward, self._forward._replace(items=address(items)), self._scale)

    def backward(self) -> None:
        run(item_kernels.backward, self._backward, self._scale)
