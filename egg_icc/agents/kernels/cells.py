"""The gates of torch's recurrent cells for one step, forward and back. A vector's lanes are neighbouring units."""

from typing import NamedTuple

from egg_icc.agents.kernels.algebra import sigmoid, tanh
from egg_icc.agents.kernels.lanes import WIDTH, Array, load, store


class StepRows(NamedTuple):
    """A step's part of the tape. Row `i` continues row `parents[i]` of the step before."""

    parents: Array
    last_states: Array
    last_records: Array
    states: Array
    """`[rows, H]`."""
    records: Array
    """`[rows, n, H]`: what else the next step and the gradient need, such as the gates' values."""


class StepGradients(NamedTuple):
    """They have a row for each of the step's rows that takes part."""

    outputs: Array
    """What a state gets from outside."""
    states: Array
    """What it gets through the next step's gates."""
    carry: Array
    """What passes between steps without a product. It comes in from the next step, and goes out to the one before."""
    inputs: Array
    recurrent: Array
    """These two are found. Only for a GRU do they differ, and else they are one array."""


# Going forward, `inputs` and `recurrent` `[n, gates, H]` hold what a symbol and a last state add to the gates. Row `i`
# takes row `tokens[i]` of the inputs. Going back, only the given `rows` take part.


def lstm_forward(step: StepRows, inputs: Array, tokens: Array, recurrent: Array) -> None:
    hidden = step.states.shape[1]
    for row, parent in enumerate(step.parents):
        x = inputs[tokens[row]]
        h = recurrent[parent]
        record = step.records[row]
        for unit in range(0, hidden, WIDTH):
            write = sigmoid(load(x[0], unit) + load(h[0], unit))
            keep = sigmoid(load(x[1], unit) + load(h[1], unit))
            proposal = tanh(load(x[2], unit) + load(h[2], unit))
            read = sigmoid(load(x[3], unit) + load(h[3], unit))
            store(record[0], unit, write)
            store(record[1], unit, keep)
            store(record[2], unit, proposal)
            store(record[3], unit, read)
            store(record[4], unit, keep * load(step.last_records[parent, 4], unit) + write * proposal)
        for unit in range(0, hidden, WIDTH):  # in a loop of its own, so that the CPU need not wait for each cell
            store(step.states[row], unit, load(record[3], unit) * tanh(load(record[4], unit)))


def lstm_backward(step: StepRows, rows: Array, d: StepGradients) -> None:
    for i, row in enumerate(rows):
        last_cell = step.last_records[step.parents[row], 4]
        record = step.records[row]
        for unit in range(0, len(last_cell), WIDTH):
            write = load(record[0], unit)
            keep = load(record[1], unit)
            proposal = load(record[2], unit)
            read = load(record[3], unit)
            squashed = tanh(load(record[4], unit))
            d_state = load(d.outputs[i], unit) + load(d.states[i], unit)
            d_cell = load(d.carry[i], unit) + d_state * read * (1 - squashed * squashed)
            store(d.inputs[i, 0], unit, d_cell * proposal * write * (1 - write))
            store(d.inputs[i, 1], unit, d_cell * load(last_cell, unit) * keep * (1 - keep))
            store(d.inputs[i, 2], unit, d_cell * write * (1 - proposal * proposal))
            store(d.inputs[i, 3], unit, d_state * squashed * read * (1 - read))
            store(d.carry[i], unit, d_cell * keep)


def gru_forward(step: StepRows, inputs: Array, tokens: Array, recurrent: Array) -> None:
    for row, parent in enumerate(step.parents):
        last_state = step.last_states[parent]
        x = inputs[tokens[row]]
        h = recurrent[parent]
        record = step.records[row]
        for gate in range(2):
            for unit in range(0, len(last_state), WIDTH):
                store(record[gate], unit, sigmoid(load(x[gate], unit) + load(h[gate], unit)))
        for unit in range(0, len(last_state), WIDTH):
            reset = load(record[0], unit)
            keep = load(record[1], unit)
            recalled = load(h[2], unit)
            proposal = tanh(load(x[2], unit) + reset * recalled)
            store(record[2], unit, proposal)
            store(record[3], unit, recalled)
            store(step.states[row], unit, proposal + keep * (load(last_state, unit) - proposal))


def gru_backward(step: StepRows, rows: Array, d: StepGradients) -> None:
    for i, row in enumerate(rows):
        last_state = step.last_states[step.parents[row]]
        record = step.records[row]
        for unit in range(0, len(last_state), WIDTH):
            reset = load(record[0], unit)
            keep = load(record[1], unit)
            proposal = load(record[2], unit)
            d_state = load(d.outputs[i], unit) + load(d.states[i], unit) + load(d.carry[i], unit)
            d_proposal = d_state * (1 - keep) * (1 - proposal * proposal)
            d_reset = d_proposal * load(record[3], unit) * reset * (1 - reset)
            d_keep = d_state * (load(last_state, unit) - proposal) * keep * (1 - keep)
            store(d.inputs[i, 0], unit, d_reset)
            store(d.inputs[i, 1], unit, d_keep)
            store(d.inputs[i, 2], unit, d_proposal)
            store(d.recurrent[i, 0], unit, d_reset)
            store(d.recurrent[i, 1], unit, d_keep)
            store(d.recurrent[i, 2], unit, d_proposal * reset)
            store(d.carry[i], unit, d_state * keep)


def rnn_forward(step: StepRows, inputs: Array, tokens: Array, recurrent: Array) -> None:
    for row, parent in enumerate(step.parents):
        for unit in range(0, step.states.shape[1], WIDTH):
            store(step.states[row], unit, tanh(load(inputs[tokens[row], 0], unit) + load(recurrent[parent, 0], unit)))


def rnn_backward(step: StepRows, rows: Array, d: StepGradients) -> None:
    for i, row in enumerate(rows):
        for unit in range(0, step.states.shape[1], WIDTH):
            state = load(step.states[row], unit)
            d_state = load(d.outputs[i], unit) + load(d.states[i], unit)
            store(d.inputs[i, 0], unit, d_state * (1 - state * state))
