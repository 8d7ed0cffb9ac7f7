"""Operations on matrices for which a call to a library would cost more than the work."""

from egg_icc.agents.kernels.lanes import (
    WIDTH,
    Array,
    floats,
    inlined,
    load,
    load_whole,
    not_zero,
    registers,
    store,
    transpose,
)

_ROWS = 4
_VECTORS = WIDTH // _ROWS  # so that a block's sums fill half of the CPU's vector registers


@inlined
def _multiply_block(
    out: Array, x: Array, matrix: Array, base: Array, first_row: int, first_column: int, n_rows: int, n_vectors: int
) -> None:
    """A block that reaches past the last row repeats that row. One of a single vector may pass the last column."""
    sums = registers()
    last_row = len(x) - 1
    for row in range(n_rows):
        for vector in range(n_vectors):
            sums[row * n_vectors + vector] = load(
                base[min(first_row + row, len(base) - 1)], first_column + vector * WIDTH
            )
    for i in range(len(matrix)):
        for vector in range(n_vectors):
            column = first_column + vector * WIDTH
            weights = load(matrix[i], column) if n_vectors == 1 else load_whole(floats(matrix[i].ctypes.data) + column)
            for row in range(n_rows):
                sums[row * n_vectors + vector] += x[min(first_row + row, last_row), i] * weights
    for row in range(n_rows):
        for vector in range(n_vectors):
            store(out[min(first_row + row, last_row)], first_column + vector * WIDTH, sums[row * n_vectors + vector])


@inlined
def _multiply(out: Array, x: Array, matrix: Array, base: Array) -> None:
    """`out = x @ matrix + base`, where the last row of the base stands for all that follow."""
    n_columns = out.shape[1]
    in_whole_blocks = n_columns - n_columns % (_VECTORS * WIDTH)
    for column in range(0, in_whole_blocks, _VECTORS * WIDTH):
        for row in range(0, len(x), _ROWS):
            _multiply_block(out, x, matrix, base, row, column, _ROWS, _VECTORS)
    for column in range(in_whole_blocks, n_columns, WIDTH):
        for row in range(0, len(x), 2 * _ROWS):
            _multiply_block(out, x, matrix, base, row, column, 2 * _ROWS, 1)


def multiply(out: Array, x: Array, matrix: Array, bias: Array) -> None:
    """`out = x @ matrix + bias`. The bias is one row, and adds nothing if that is empty."""
    _multiply(out, x, matrix, bias)


def add_outer_product(out: Array, x: Array, y: Array) -> None:
    """`out += x.T @ y`"""
    _multiply(out, x.T, y, out)


def copy_transposed(out: Array, x: Array) -> None:
    """`out = x.T`"""
    square = registers()
    for first_column in range(0, x.shape[1], WIDTH):
        for first_row in range(0, len(x), WIDTH):
            for i in range(WIDTH):
                square[i] = load(x[min(first_row + i, len(x) - 1)], first_column)
            transpose(square)
            for i in range(min(WIDTH, len(out) - first_column)):
                store(out[first_column + i], first_row, square[i])


def count_steps(counts: Array, x: Array) -> None:
    """For `x` `[L, B, n]`: each column's number of steps, up to the last that is not all 0. It is at least 1."""
    for column in range(len(counts)):
        step = len(x)
        found = 0
        while step > 1 and not found:
            for first in range(0, x.shape[2], WIDTH):
                found |= not_zero(load(x[step - 1, column], first))
            step -= found == 0
        counts[column] = step


def add_at(out: Array, places: Array, x: Array) -> None:
    """Add each row of `x` to the row of `out` that `places` names."""
    for row in range(len(x)):
        target = out[places[row]]
        for column in range(0, x.shape[1], WIDTH):
            store(target, column, load(target, column) + load(x[row], column))


def add_sum(out: Array, x: Array) -> None:
    """Add all rows of `x` to the vector `out`."""
    for row in range(len(x)):
        for column in range(0, x.shape[1], WIDTH):
            store(out, column, load(out, column) + load(x[row], column))
