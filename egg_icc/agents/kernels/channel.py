"""Both ends of a step of the Transformer: the tokens that go in, and the state or the symbol that comes out."""

from egg_icc.agents.kernels.algebra import (
    add,
    add_to_rows,
    clear,
    multiply,
    multiply_backward,
    read_rows,
    scatter,
    softmax,
    softmax_backward,
)
from egg_icc.agents.kernels.jobs import Job
from egg_icc.agents.kernels.lanes import WIDTH, Integers, Tile, floats, if_less, inner, integers, lanes, tensors


@inner
def token_rows(job: Job, token: int, start: int) -> Integers:
    """Which of the job's rows a token is, for each round of the tile that begins at `start`."""
    return integers(job.tokens) + (token * job.batch + start)


@inner
def read_rounds(out: Tile, address: int, job: Job, step: int, start: int, n: int) -> None:
    """From a tensor `[steps, B, n]`."""
    read_rows(out, floats(address) + (step * job.batch + start) * n, n)


@inner
def add_to_rounds(address: int, job: Job, step: int, start: int, x: Tile, n: int) -> None:
    add_to_rows(floats(address) + (step * job.batch + start) * n, x, n)


@inner
def emit(job: Job, step: int, start: int, state: Tile, logits: Tile, scale: float) -> None:
    """A speaker makes its likeliest symbol, after noise, the next token. A job with `states` gives out its state."""
    if job.states:
        add_to_rounds(job.states, job, step, start, state, job.hidden)
    if not job.speaks:
        return
    n = job.vocab_size
    if job.noise:
        read_rounds(logits, job.noise, job, step, start, n)
        for symbol in range(n):
            logits[symbol] *= 1 / scale  # so that logits are kept in units of the scale
    else:
        clear(logits, n)
    multiply(logits, tensors(job.parts)[0], job.hidden, 1, state, n, job.hidden)
    best, choice = logits[0], lanes(0)
    for symbol in range(1, job.vocab_size):
        best, choice = (
            if_less(best, logits[symbol], logits[symbol], best),
            if_less(best, logits[symbol], symbol, choice),
        )
    logits[job.vocab_size] = choice
    said = token_rows(job, job.first_symbol + step, start)
    for lane in range(WIDTH):
        said[lane] = int(floats(logits + job.vocab_size)[lane])


@inner
def emit_backward(
    d_state: Tile, job: Job, step: int, start: int, state: Tile, logits: Tile, d_symbol: Tile, sharpness: float
) -> None:
    """Sets the state's gradient. `sharpness` is the scale of the logits over the temperature.

    `d_symbol` holds what later steps made of this symbol, and has room for as much again.
    """
    clear(d_state, job.hidden)
    if job.states:
        read_rounds(d_state, job.states, job, step, start, job.hidden)
        return
    n, spare = job.vocab_size, d_symbol + job.vocab_size
    read_rounds(spare, job.d_one_hot, job, step, start, n)
    add(d_symbol, spare, n)
    softmax(spare, logits, n, sharpness)  # straight through: the gradient is that of the tempered softmax
    softmax_backward(d_symbol, spare, n, sharpness)
    multiply_backward(d_state, tensors(job.d_parts)[0], d_symbol, tensors(job.parts)[0], state, n, job.hidden)


@inner
def token_backward(d_symbol: Tile, job: Job, token: int, start: int, d_token: Tile, first: int, n: int) -> None:
    """Pass on the gradient of columns `first` to `first + n` of a token: to its row, and to the one-hot that chose it.

    A speaker's own symbol leaves the latter in `d_symbol`, and a heard one in the job's `d_one_hot`.
    """
    scatter(floats(job.d_rows) + first, token_rows(job, token, start), job.row_size, d_token + first, n)
    if job.d_one_hot and token >= job.first_symbol:
        clear(d_symbol, job.vocab_size)
        multiply(d_symbol, floats(job.rows) + first, job.row_size, 1, d_token + first, job.vocab_size, n)
        if not job.speaks:
            add_to_rounds(job.d_one_hot, job, token - job.first_symbol, start, d_symbol, job.vocab_size)
