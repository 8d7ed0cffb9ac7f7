"""The LSTM of `agents/lstm.py`, forward and back. A row is what a token adds to the four gates."""

from egg_icc.agents.kernels.algebra import add, add_floats, clear, gather, multiply, multiply_backward, sigmoid, tanh
from egg_icc.agents.kernels.channel import add_to_rounds, emit, emit_backward, read_rounds, token_backward, token_rows
from egg_icc.agents.kernels.jobs import Job, lstm_record, lstm_tape, symbol_scratch
from egg_icc.agents.kernels.lanes import WIDTH, floats, tensors, tile
from egg_icc.agents.kernels.rows import clear_gradients, project, project_backward

_INPUT, _STATE, _INPUT_BIAS, _STATE_BIAS = range(4)


def forward(numbers: tuple[int, ...], scale: float) -> None:
    job = Job(*numbers)
    size, record, w = job.hidden, lstm_record(job), tensors(job.weights)
    project(job, w[_INPUT], 4 * size)
    for row in range(job.n_rows):
        add_floats(floats(job.rows) + row * 4 * size, w[_INPUT_BIAS], 4 * size)
        add_floats(floats(job.rows) + row * 4 * size, w[_STATE_BIAS], 4 * size)
    for start in range(0, job.batch, WIDTH):
        tape = tile(job.tape) + job.keeps * (start // WIDTH) * lstm_tape(job)
        read_rounds(tape, job.context, job, 0, start, size)
        clear(tape + size, size)
        for step in range(job.n_steps):
            before, hidden = tape + step * record, tape + (step + 1) * record
            cell, squashed, gates = hidden + size, hidden + 2 * size, hidden + 3 * size
            gather(gates, floats(job.rows), token_rows(job, step, start), 4 * size, 4 * size)
            multiply(gates, w[_STATE], size, 1, before, 4 * size, size)
            for i in range(size):
                write = gates[i] = sigmoid(gates[i])
                keep = gates[size + i] = sigmoid(gates[size + i])
                proposal = gates[2 * size + i] = tanh(gates[2 * size + i])
                gates[3 * size + i] = sigmoid(gates[3 * size + i])
                cell[i] = keep * before[size + i] + write * proposal
            for i in range(size):
                squashed[i] = tanh(cell[i])
                hidden[i] = gates[3 * size + i] * squashed[i]
            emit(job, step, start, hidden, hidden + 7 * size, scale)


def backward(numbers: tuple[int, ...], sharpness: float) -> None:
    job = Job(*numbers)
    size, record = job.hidden, lstm_record(job)
    w, d_w = tensors(job.weights), tensors(job.d_weights)
    clear_gradients(job)
    d_hidden = tile(job.scratch)
    d_cell, d_state, d_gates, d_symbol = d_hidden + size, d_hidden + 2 * size, d_hidden + 3 * size, d_hidden + 7 * size
    for start in range(0, job.batch, WIDTH):
        tape = tile(job.tape) + (start // WIDTH) * lstm_tape(job)
        clear(d_hidden, 7 * size + symbol_scratch(job))
        for step in range(job.n_steps - 1, -1, -1):
            before, hidden = tape + step * record, tape + (step + 1) * record
            squashed, gates = hidden + 2 * size, hidden + 3 * size
            emit_backward(d_state, job, step, start, hidden, hidden + 7 * size, d_symbol, sharpness)
            add(d_hidden, d_state, size)
            for i in range(size):
                write, keep, proposal, read = gates[i], gates[size + i], gates[2 * size + i], gates[3 * size + i]
                d = d_cell[i] + d_hidden[i] * read * (1 - squashed[i] * squashed[i])
                d_gates[i] = d * proposal * write * (1 - write)
                d_gates[size + i] = d * before[size + i] * keep * (1 - keep)
                d_gates[2 * size + i] = d * write * (1 - proposal * proposal)
                d_gates[3 * size + i] = d_hidden[i] * squashed[i] * read * (1 - read)
                d_cell[i] = d * keep
            clear(d_hidden, size)
            multiply_backward(d_hidden, d_w[_STATE], d_gates, w[_STATE], before, 4 * size, size)
            token_backward(d_symbol, job, step, start, d_gates, 0, 4 * size)
        add_to_rounds(job.d_context, job, 0, start, d_hidden, size)
    for row in range(job.n_rows):
        add_floats(d_w[_INPUT_BIAS], floats(job.d_rows) + row * 4 * size, 4 * size)
        add_floats(d_w[_STATE_BIAS], floats(job.d_rows) + row * 4 * size, 4 * size)
    project_backward(job, w[_INPUT], d_w[_INPUT], 4 * size)
