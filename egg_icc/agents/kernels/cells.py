"""The gates of torch's recurrent cells for one step, forward and back. A vector's lanes are neighbouring units.

The matrix products are made beforehand. `inputs` and `recurrent` are `[rows, gates, H]`, and hold what the symbol and
the last state add to the gates. Row `i` of a step continues row `parents[i]` of the step before, and takes row
`tokens[i]` of the inputs. Its `records[i]` keep what the next step and the gradient need, besides its state.

Going back, only the given `rows` take part, and the gradients have one row for each of those. A state's gradient has
two parts: `d_outputs` from outside, and `d_states` from the next step's gates. `d_carry` is what passes between steps
without a product: it comes in from the next step, and goes out to the one before.
"""

from egg_icc.agents.kernels.algebra import sigmoid, tanh
from egg_icc.agents.kernels.lanes import WIDTH, Array, load, store


def lstm_forward(
    inputs: Array,
    tokens: Array,
    recurrent: Array,
    parents: Array,
    last_states: Array,
    last_records: Array,
    states: Array,
    records: Array,
) -> None:
    for row in range(len(states)):
        x = inputs[tokens[row]]
        h = recurrent[parents[row]]
        last_cell = last_records[parents[row], 4]
        record = records[row]
        for unit in range(0, states.shape[1], WIDTH):
            write = sigmoid(load(x[0], unit) + load(h[0], unit))
            keep = sigmoid(load(x[1], unit) + load(h[1], unit))
            proposal = tanh(load(x[2], unit) + load(h[2], unit))
            read = sigmoid(load(x[3], unit) + load(h[3], unit))
            store(record[0], unit, write)
            store(record[1], unit, keep)
            store(record[2], unit, proposal)
            store(record[3], unit, read)
            store(record[4], unit, keep * load(last_cell, unit) + write * proposal)
    for row in range(len(states)):  # in a loop of its own, so that the CPU need not wait for each cell
        for unit in range(0, states.shape[1], WIDTH):
            store(states[row], unit, load(records[row, 3], unit) * tanh(load(records[row, 4], unit)))


def lstm_backward(
    rows: Array,
    parents: Array,
    last_states: Array,
    last_records: Array,
    records: Array,
    d_outputs: Array,
    d_states: Array,
    d_carry: Array,
    d_inputs: Array,
    d_recurrent: Array,
) -> None:
    """`d_recurrent` is the same array as `d_inputs`."""
    for i, row in enumerate(rows):
        last_cell = last_records[parents[row], 4]
        record = records[row]
        for unit in range(0, d_states.shape[1], WIDTH):
            write = load(record[0], unit)
            keep = load(record[1], unit)
            proposal = load(record[2], unit)
            read = load(record[3], unit)
            squashed = tanh(load(record[4], unit))
            d_state = load(d_outputs[i], unit) + load(d_states[i], unit)
            d_cell = load(d_carry[i], unit) + d_state * read * (1 - squashed * squashed)
            store(d_inputs[i, 0], unit, d_cell * proposal * write * (1 - write))
            store(d_inputs[i, 1], unit, d_cell * load(last_cell, unit) * keep * (1 - keep))
            store(d_inputs[i, 2], unit, d_cell * write * (1 - proposal * proposal))
            store(d_inputs[i, 3], unit, d_state * squashed * read * (1 - read))
            store(d_carry[i], unit, d_cell * keep)


def gru_forward(
    inputs: Array,
    tokens: Array,
    recurrent: Array,
    parents: Array,
    last_states: Array,
    last_records: Array,
    states: Array,
    records: Array,
) -> None:
    for row in range(len(states)):
        x = inputs[tokens[row]]
        h = recurrent[parents[row]]
        last_state = last_states[parents[row]]
        record = records[row]
        for unit in range(0, states.shape[1], WIDTH):
            store(record[0], unit, sigmoid(load(x[0], unit) + load(h[0], unit)))
            store(record[1], unit, sigmoid(load(x[1], unit) + load(h[1], unit)))
        for unit in range(0, states.shape[1], WIDTH):
            reset = load(record[0], unit)
            keep = load(record[1], unit)
            recalled = load(h[2], unit)
            proposal = tanh(load(x[2], unit) + reset * recalled)
            store(record[2], unit, proposal)
            store(record[3], unit, recalled)
            store(states[row], unit, proposal + keep * (load(last_state, unit) - proposal))


def gru_backward(
    rows: Array,
    parents: Array,
    last_states: Array,
    last_records: Array,
    records: Array,
    d_outputs: Array,
    d_states: Array,
    d_carry: Array,
    d_inputs: Array,
    d_recurrent: Array,
) -> None:
    for i, row in enumerate(rows):
        last_state = last_states[parents[row]]
        record = records[row]
        for unit in range(0, d_states.shape[1], WIDTH):
            reset = load(record[0], unit)
            keep = load(record[1], unit)
            proposal = load(record[2], unit)
            d_state = load(d_outputs[i], unit) + load(d_states[i], unit) + load(d_carry[i], unit)
            d_proposal = d_state * (1 - keep) * (1 - proposal * proposal)
            d_reset = d_proposal * load(record[3], unit) * reset * (1 - reset)
            d_keep = d_state * (load(last_state, unit) - proposal) * keep * (1 - keep)
            store(d_inputs[i, 0], unit, d_reset)
            store(d_inputs[i, 1], unit, d_keep)
            store(d_inputs[i, 2], unit, d_proposal)
            store(d_recurrent[i, 0], unit, d_reset)
            store(d_recurrent[i, 1], unit, d_keep)
            store(d_recurrent[i, 2], unit, d_proposal * reset)
            store(d_carry[i], unit, d_state * keep)


def rnn_forward(
    inputs: Array,
    tokens: Array,
    recurrent: Array,
    parents: Array,
    last_states: Array,
    last_records: Array,
    states: Array,
    records: Array,
) -> None:
    for row in range(len(states)):
        for unit in range(0, states.shape[1], WIDTH):
            state = tanh(load(inputs[tokens[row], 0], unit) + load(recurrent[parents[row], 0], unit))
            store(states[row], unit, state)
            store(records[row, 0], unit, 1 - state * state)


def rnn_backward(
    rows: Array,
    parents: Array,
    last_states: Array,
    last_records: Array,
    records: Array,
    d_outputs: Array,
    d_states: Array,
    d_carry: Array,
    d_inputs: Array,
    d_recurrent: Array,
) -> None:
    """`d_recurrent` is the same array as `d_inputs`, and nothing is carried."""
    for i, row in enumerate(rows):
        for unit in range(0, d_states.shape[1], WIDTH):
            store(
                d_inputs[i, 0], unit, (load(d_outputs[i], unit) + load(d_states[i], unit)) * load(records[row, 0], unit)
            )
