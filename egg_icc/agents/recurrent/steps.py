"""A cell's steps through a batch of messages, forward and back.

The steps form a tree. Each row of a step continues a row of the step before, which is its parent. Messages that begin
alike can so share a row, and a message that has ended needs none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from egg_icc.agents.kernels import cells, matrices
from egg_icc.agents.kernels.compiling import Kernel, run
from egg_icc.agents.recurrent.inputs import InputGradients, Inputs
from egg_icc.agents.recurrent.memory import aligned, empty, recycled, zeros
from egg_icc.agents.recurrent.products import Affine, OuterSum, add_to_rows

ROW_MULTIPLE = 16
"""A step has a multiple of this many rows, or the whole batch, since oneDNN compiles a product for each size."""


class Gates(NamedTuple):
    """A kind of cell."""

    forward: Kernel
    backward: Kernel
    n_gates: int
    n_records: int
    is_gru: bool = False
    """A GRU's last state also enters the next one directly, and its gates do not just add it to the inputs."""


GATES = {
    "lstm": Gates(cells.lstm_forward, cells.lstm_backward, n_gates=4, n_records=5),
    "gru": Gates(cells.gru_forward, cells.gru_backward, n_gates=3, n_records=4, is_gru=True),
    "rnn": Gates(cells.rnn_forward, cells.rnn_backward, n_gates=1, n_records=0),
}


class CellStep(NamedTuple):
    """What the rows of one step hear, as `inputs.py` describes it, and which rows they continue."""

    size: int
    parents: np.ndarray | None
    """None if each row continues the one of its own number."""
    symbols: np.ndarray | None
    shares: np.ndarray | None = None


class Tape:
    """The `rows` of each step. The first states have records of 0."""

    def __init__(
        self, first_states: np.ndarray, states: np.ndarray, records: np.ndarray, steps: Sequence[CellStep]
    ) -> None:
        """`states` and `records` have all steps end to end. If the records are fewer, steps take turns with them."""
        self.all_states = states
        self.all_records = records
        if len(records) == len(states):
            records_by_step = by_step(records, steps)
        else:
            halves = np.split(records, 2)
            records_by_step = [halves[number % 2][: step.size] for number, step in enumerate(steps)]

        self.rows: list[cells.StepRows] = []
        last = (first_states, zeros(len(first_states), *records.shape[1:]))
        for step, own in zip(steps, zip(by_step(states, steps), records_by_step, strict=True), strict=True):
            parents = np.arange(step.size) if step.parents is None else step.parents
            self.rows.append(cells.StepRows(parents, *last, *own))
            last = own

    @classmethod
    def blank(cls, gates: Gates, first_states: np.ndarray, steps: Sequence[CellStep], for_gradient: bool) -> "Tape":
        sizes = [step.size for step in steps]
        hidden = first_states.shape[1]
        if for_gradient:
            records = recycled(sum(sizes), gates.n_records, hidden)
        else:
            records = empty(min(sum(sizes), 2 * max(sizes)), gates.n_records, hidden)
        return cls(first_states, aligned(sum(sizes), hidden), records, steps)


class Forward:
    """Fills a tape, one step at a time."""

    def __init__(self, gates: Gates, inputs: Inputs, weight: np.ndarray, bias: np.ndarray, tape: Tape) -> None:
        self._gates = gates
        self._inputs = inputs
        self._recur = Affine(weight.T, bias)
        self._tape = tape
        self._by_gate = (-1, gates.n_gates, weight.shape[1])

    def take(self, number: int, step: CellStep) -> np.ndarray:
        """Take a step, and return its states."""
        rows = self._tape.rows[number]
        inputs, tokens = self._inputs(step.symbols, step.shares)
        recurrent = self._recur(rows.last_states)
        run(self._gates.forward, rows, inputs.reshape(self._by_gate), tokens, recurrent.reshape(self._by_gate))
        return rows.states


class Backward:
    """Takes the gradient back along a tape, from the last step to the first.

    `rows` has, for each step, those that take part, in ascending order. A row's parent must take part too.
    """

    def __init__(self, gates: Gates, inputs: Inputs, weight: np.ndarray, tape: Tape, rows: list[np.ndarray]) -> None:
        self._gates = gates
        self._tape = tape
        self._rows = [np.arange(len(tape.rows[0].last_states)), *rows]
        self._through_weight = Affine(weight)
        self._d_inputs = InputGradients(inputs)
        self._d_weight = OuterSum(*weight.shape)
        self._d_bias = zeros(len(weight))
        self._d_states = zeros(len(rows[-1]), weight.shape[1])
        self._d_carry = zeros(len(rows[-1]), weight.shape[1])

    def take(self, number: int, step: CellStep, d_outputs: np.ndarray) -> np.ndarray | None:
        """Take a step back, given the gradient that its rows' states get from outside. Return that of its shares."""
        taped = self._tape.rows[number]
        rows = self._rows[number + 1]
        last_rows = self._rows[number]
        d_inputs = empty(len(rows), self._gates.n_gates, d_outputs.shape[1])
        d_recurrent = empty(*d_inputs.shape) if self._gates.is_gru else d_inputs
        gradients = cells.StepGradients(d_outputs, self._d_states, self._d_carry, d_inputs, d_recurrent)
        run(self._gates.backward, taped, rows, gradients)

        d_recurrent = d_recurrent.reshape(len(rows), -1)
        if step.parents is not None or len(rows) != len(last_rows):  # then each parent gets the sum of its children's
            places = last_rows.searchsorted(select(taped.parents, rows))
            d_recurrent = _sum_at(places, d_recurrent, len(last_rows))
            self._d_carry = _sum_at(places, self._d_carry, len(last_rows))
        self._d_states = self._through_weight(d_recurrent)
        self._d_weight.add(d_recurrent, select(taped.last_states, last_rows))
        if self._gates.is_gru:
            run(matrices.add_sum, self._d_bias, d_recurrent)

        symbols = None if step.symbols is None else select(step.symbols, rows)
        shares = None if step.shares is None else select(step.shares, rows)
        return self._d_inputs.add(symbols, shares, d_inputs.reshape(len(rows), -1))

    def totals(self) -> tuple[np.ndarray | None, ...]:
        """The gradients of the first states, the embeddings, and the cell's four weights in torch's order."""
        d_embeddings, d_input_weight, d_input_bias = self._d_inputs.totals()
        d_first_states = self._d_states + self._d_carry if self._gates.is_gru else self._d_states
        d_bias = self._d_bias if self._gates.is_gru else d_input_bias.copy()
        return d_first_states, d_embeddings, d_input_weight, self._d_weight.total(), d_input_bias, d_bias


def by_step(x: np.ndarray, steps: Sequence[CellStep]) -> list[np.ndarray]:
    """Each step's part of rows that lie end to end."""
    parts = []
    start = 0
    for step in steps:
        parts.append(x[start : start + step.size])
        start += step.size
    return parts


def select(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`x[rows]` for ascending rows, without a copy if that is all of them."""
    return x if len(rows) == len(x) else x[rows]


def _sum_at(places: np.ndarray, x: np.ndarray, n_rows: int) -> np.ndarray:
    sums = zeros(n_rows, x.shape[1])
    add_to_rows(sums, places, x)
    return sums
