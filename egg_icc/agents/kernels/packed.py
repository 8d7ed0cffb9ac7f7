"""An LSTM over packed messages, forward and back. Here a vector's lanes are neighbouring units of one message."""

from typing import NamedTuple

from egg_icc.agents.kernels.algebra import sigmoid, tanh
from egg_icc.agents.kernels.lanes import WIDTH, Floats, floats, inner, integers, lanes, registers
from egg_icc.agents.kernels.lanes import load_whole as load
from egg_icc.agents.kernels.lanes import store_whole as store

PANEL = 2 * WIDTH
"""The recurrent matrix comes in panels of this many columns, so the hidden size must be a multiple of it."""
_ROWS = 4


class PackedJob(NamedTuple):
    """Sizes, and addresses of contiguous tensors. T is the number of symbols in all messages."""

    hidden: int
    n_steps: int
    starts: int
    """Long `[n_steps + 1]`: where each step's rows begin. A step has no more rows than the one before."""
    panels: int
    gates: int
    """`[T, 4 * hidden]`. Going forward, the input's share becomes the activations."""
    cells: int
    states: int
    """`[T, hidden]`. Going back, it is their gradient, and is added to."""
    d_gates: int = 0
    d_cells: int = 0
    """Zeros `[rows of the first step, hidden]`."""


@inner
def _add_product(out: Floats, x: Floats, panels: Floats, n_rows: int, n_in: int, n_out: int) -> None:
    """`out [n_rows, n_out] += x [n_rows, n_in] @ matrix`"""
    sums = registers()
    for column in range(0, n_out, PANEL):
        panel = panels + column * n_in
        for first in range(0, n_rows, _ROWS):
            for place in range(2 * _ROWS):
                sums[place] = lanes(0.0)
            for i in range(n_in):
                left, right = load(panel + i * PANEL), load(panel + i * PANEL + WIDTH)
                for row in range(_ROWS):
                    value = x[min(first + row, n_rows - 1) * n_in + i]
                    sums[2 * row] += value * left
                    sums[2 * row + 1] += value * right
            for row in range(_ROWS):
                if first + row < n_rows:
                    at = out + (first + row) * n_out + column
                    store(at, load(at) + sums[2 * row])
                    store(at + WIDTH, load(at + WIDTH) + sums[2 * row + 1])


def forward(numbers: tuple[int, ...], _: float) -> None:
    job = PackedJob(*numbers)
    size, starts = job.hidden, integers(job.starts)
    gates, cells, states = floats(job.gates), floats(job.cells), floats(job.states)
    for step in range(job.n_steps):
        start, before = starts[step], starts[max(step - 1, 0)]
        n_rows = starts[step + 1] - start
        if step:
            _add_product(gates + start * 4 * size, states + before * size, floats(job.panels), n_rows, size, 4 * size)
        for row in range(n_rows):
            for i in range(0, size, WIDTH):
                gate, here = gates + (start + row) * 4 * size + i, (start + row) * size + i
                write, keep = sigmoid(load(gate)), sigmoid(load(gate + size))
                proposal, read = tanh(load(gate + 2 * size)), sigmoid(load(gate + 3 * size))
                cell = write * proposal + keep * (load(cells + (before + row) * size + i) if step else lanes(0.0))
                store(gate, write)
                store(gate + size, keep)
                store(gate + 2 * size, proposal)
                store(gate + 3 * size, read)
                store(cells + here, cell)
                store(states + here, read * tanh(cell))


def backward(numbers: tuple[int, ...], _: float) -> None:
    job = PackedJob(*numbers)
    size, starts = job.hidden, integers(job.starts)
    cells, d_states, d_gates = floats(job.cells), floats(job.states), floats(job.d_gates)
    for step in range(job.n_steps - 1, -1, -1):
        start, before = starts[step], starts[max(step - 1, 0)]
        n_rows = starts[step + 1] - start
        for row in range(n_rows):
            for i in range(0, size, WIDTH):
                place, here = (start + row) * 4 * size + i, (start + row) * size + i
                gate, d_gate, d_cell = floats(job.gates) + place, d_gates + place, floats(job.d_cells) + row * size + i
                write, keep, proposal, read = (
                    load(gate),
                    load(gate + size),
                    load(gate + 2 * size),
                    load(gate + 3 * size),
                )
                squashed, d_state = tanh(load(cells + here)), load(d_states + here)
                last_cell = load(cells + (before + row) * size + i) if step else lanes(0.0)
                d = load(d_cell) + d_state * read * (1 - squashed * squashed)
                store(d_gate, d * proposal * write * (1 - write))
                store(d_gate + size, d * last_cell * keep * (1 - keep))
                store(d_gate + 2 * size, d * write * (1 - proposal * proposal))
                store(d_gate + 3 * size, d_state * squashed * read * (1 - read))
                store(d_cell, d * keep)
        if step:
            _add_product(
                d_states + before * size, d_gates + start * 4 * size, floats(job.panels), n_rows, 4 * size, size
            )
