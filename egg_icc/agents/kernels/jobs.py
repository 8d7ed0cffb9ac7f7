"""What the Transformer's kernel is told, and the memory that it gets."""

from typing import NamedTuple

from numba.extending import register_jitable


class Job(NamedTuple):
    """One pass of a network over a batch: sizes, and addresses of contiguous tensors. An address of 0 means none.

    A token is a row of the job's `parts`, taken end to end. The first part is the symbol table. A job that `speaks`
    writes each symbol's row to `tokens`, and any other reads it there.
    """

    hidden: int
    row_size: int
    """Of a row, after the network's first linear map."""
    n_steps: int
    first_symbol: int
    """How many tokens come before the message."""

    n_heads: int
    n_layers: int
    wide: int
    """The size of the feed-forward layer."""
    n_seen: int
    """How many tokens the first step attends to. Each later step sees one more."""
    first_position: int
    """The row of the first symbol's position, followed by those of the others."""
    marker: int
    """The marker's row."""
    marker_is_placed: int
    """Whether the marker takes a position too."""

    # `autograd.Pass` sets the rest.
    batch: int = 0
    """A multiple of `WIDTH`."""
    vocab_size: int = 0
    n_parts: int = 0
    n_rows: int = 0
    """Of all parts, rounded up to a multiple of `WIDTH`."""
    speaks: int = 0
    keeps: int = 0
    """Whether the tape must last for a backward pass."""
    tokens: int = 0
    """Long `[T, B]`."""
    part_sizes: int = 0
    parts: int = 0
    weights: int = 0
    """These two are lists of addresses."""
    context: int = 0
    """`[B, ...]`: what a decoder's layers take from the item."""
    noise: int = 0
    states: int = 0
    """`[n_steps, B, D]`, unless the job gives out one-hots; going back, their gradient."""
    rows: int = 0
    """`[n_rows, row_size]`, followed by the same rows before the map."""
    tape: int = 0
    scratch: int = 0

    d_parts: int = 0
    d_weights: int = 0
    d_context: int = 0
    d_rows: int = 0
    d_one_hot: int = 0
    """`[L, B, V]`: given to a speaker, and found by a listener."""


# These count vectors of lanes. Python allocates by them, and the kernels find their places by them.


@register_jitable
def logits_size(job: Job) -> int:
    """A speaker's logits, and its choice."""
    return job.speaks * (job.vocab_size + 1)


@register_jitable
def symbol_scratch(job: Job) -> int:
    """Two one-hots, if they take a gradient."""
    return 2 * job.vocab_size if job.d_one_hot else 0


@register_jitable
def token_size(job: Job) -> int:
    """It is odd, or the same column of all tokens would compete for one set of the CPU's cache."""
    return 4 * job.hidden + 1


@register_jitable
def transformer_record(job: Job) -> int:
    """One token's way through one layer; see `transformer.Record`."""
    return 9 * job.hidden + job.wide + 3


@register_jitable
def transformer_step(job: Job) -> int:
    """What a step leaves on the tape. Several layers have so many records that it is quicker to make them again."""
    return logits_size(job) + (transformer_record(job) if job.n_layers == 1 else 0)


@register_jitable
def transformer_tape(job: Job) -> int:
    return job.n_steps * transformer_step(job)


def transformer_scratch(job: Job) -> int:
    """See `transformer.Scratch`."""
    slots = job.n_seen + job.n_steps
    records = ((job.n_layers - 1) * slots + 1) * transformer_record(job)
    return (
        (4 * token_size(job) + 2) * slots
        + (2 * job.n_layers + 1) * job.hidden
        + job.wide
        + symbol_scratch(job)
        + records
    )
