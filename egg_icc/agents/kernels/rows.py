"""A network's first linear map. It is applied to the symbol table once, and not to each symbol that is said."""

from egg_icc.agents.kernels.algebra import (
    add_floats,
    add_to_rows,
    clear,
    multiply,
    multiply_backward,
    read_rows,
)
from egg_icc.agents.kernels.jobs import Job
from egg_icc.agents.kernels.lanes import WIDTH, Floats, floats, inner, integers, tensors, tile


@inner
def project(job: Job, weight: Floats, n_out: int) -> None:
    """A row becomes `weight @ row`, followed by itself if there is room."""
    size, plain, filled = job.hidden, floats(job.rows) + job.n_rows * job.row_size, 0
    clear(tile(job.rows), job.n_rows // WIDTH * (job.row_size + size))
    for part in range(job.n_parts):
        add_floats(plain + filled, tensors(job.parts)[part], integers(job.part_sizes)[part])
        filled += integers(job.part_sizes)[part]
    out = tile(job.scratch)
    for first in range(0, job.n_rows, WIDTH):
        clear(out, n_out)
        read_rows(out + n_out, plain + first * size, size)
        multiply(out, weight, size, 1, out + n_out, n_out, size)
        add_to_rows(floats(job.rows) + first * job.row_size, out, job.row_size)


@inner
def clear_gradients(job: Job) -> None:
    clear(tile(job.d_rows), job.n_rows // WIDTH * (job.row_size + job.hidden))


@inner
def project_backward(job: Job, weight: Floats, d_weight: Floats, n_out: int) -> None:
    size, after, filled = job.hidden, job.n_rows * job.row_size, 0
    d_out, x = tile(job.scratch), tile(job.scratch) + (n_out + size)
    for first in range(0, job.n_rows, WIDTH):
        clear(d_out + n_out, size)
        read_rows(d_out, floats(job.d_rows) + first * job.row_size, job.row_size)
        read_rows(x, floats(job.rows) + (after + first * size), size)
        multiply_backward(d_out + n_out, d_weight, d_out, weight, x, n_out, size)
        add_to_rows(floats(job.d_rows) + (after + first * size), d_out + n_out, size)
    for part in range(job.n_parts):
        add_floats(tensors(job.d_parts)[part], floats(job.d_rows) + (after + filled), integers(job.part_sizes)[part])
        filled += integers(job.part_sizes)[part]
