"""Operations on tiles, and their gradients. A gradient is added to what its buffer holds, unless said otherwise."""

from typing import Any

from egg_icc.agents.kernels.lanes import (
    WIDTH,
    Floats,
    Integers,
    Lanes,
    Tile,
    exponent,
    floats,
    floor,
    if_less,
    inner,
    lanes,
    load_whole,
    power_of_two,
    registers,
    sqrt,
    store_whole,
    total,
    transpose,
)

Weights = Any
"""A pointer to a weight, followed by one to its bias."""

_ROWS = 8  # sums in flight, enough to hide the latency of a multiply-add
NORM_EPSILON = 1e-5


@inner
def exp(x: Lanes) -> Lanes:
    """A power of two times a polynomial. It is 0 far below 0, since products of tiny numbers are slow on some CPUs."""
    bounded = if_less(x, -40.0, -40.0, if_less(80.0, x, 80.0, x))
    n = floor(bounded * 1.4426950409 + 0.5)
    r = bounded - n * 0.693359375 + n * 2.12194440e-4  # ln 2 in two parts, for precision
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return if_less(x, -40.0, 0.0, series * power_of_two(if_less(n, 200.0, n, 0.0)))


@inner
def log(x: Lanes) -> Lanes:
    """Of a normal, positive number: its exponent, and a series for a rest near 1."""
    n = exponent(x * 1.4142135624)
    rest = x * power_of_two(0 - n)
    r = (rest - 1) / (rest + 1)
    square = r * r
    return n * 0.6931471806 + r * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9)))))


@inner
def sigmoid(x: Lanes) -> Lanes:
    return if_less(x, -40.0, 0.0, 1 / (1 + exp(0 - x)))


@inner
def tanh(x: Lanes) -> Lanes:
    """Near 0 the formula would lose digits, so a series takes its place."""
    square = x * x
    series = x + x * square * (-1 / 3 + square * (2 / 15 + square * (-17 / 315 + square * (62 / 2835))))
    return if_less(square, 0.09, series, 2 / (1 + exp(-2 * x)) - 1)


@inner
def softmax(out: Tile, x: Tile, n: int, scale: float) -> None:
    """Of `x * scale`."""
    highest, whole = x[0], lanes(0)
    for i in range(n):
        highest = if_less(highest, x[i], x[i], highest)
    for i in range(n):
        out[i] = exp((x[i] - highest) * scale)
        whole += out[i]
    share = 1 / whole
    for i in range(n):
        out[i] *= share


@inner
def softmax_backward(d: Tile, shares: Tile, n: int, scale: float) -> None:
    """Turns the output's gradient into the input's."""
    mean = dot(d, shares, n)
    for i in range(n):
        d[i] = shares[i] * (d[i] - mean) * scale


@inner
def dot(a: Tile, b: Tile, n: int) -> Lanes:
    result = lanes(0)
    for i in range(n):
        result += a[i] * b[i]
    return result


@inner
def clear(x: Tile, n: int) -> None:
    for i in range(n):
        x[i] = lanes(0)


@inner
def copy(out: Tile, x: Tile, n: int) -> None:
    for i in range(n):
        out[i] = x[i]


@inner
def add(out: Tile, x: Tile, n: int) -> None:
    for i in range(n):
        out[i] += x[i]


@inner
def add_floats(out: Floats, x: Floats, n: int) -> None:
    for i in range(n):
        out[i] += x[i]


@inner
def combine(out: Floats, a: float, x: Floats, b: float, y: Floats, c: float, n: int) -> None:
    """`out = a * x + b * y + c`"""
    blocked = n - n % WIDTH
    for i in range(0, blocked, WIDTH):
        store_whole(out + i, a * load_whole(x + i) + b * load_whole(y + i) + c)
    for i in range(blocked, n):
        out[i] = a * x[i] + b * y[i] + c


@inner
def sums(x: Floats, y: Floats, n: int) -> tuple[float, float]:
    """Of `x`, and of `x * y`."""
    plain, products, blocked = lanes(0), lanes(0), n - n % WIDTH
    for i in range(0, blocked, WIDTH):
        plain += load_whole(x + i)
        products += load_whole(x + i) * load_whole(y + i)
    first, second = total(plain), total(products)
    for i in range(blocked, n):
        first, second = first + x[i], second + x[i] * y[i]
    return first, second


@inner
def add_shared(out: Tile, row: Floats, n: int) -> None:
    """Add one vector to every round's."""
    for i in range(n):
        out[i] += row[i]


@inner
def add_shared_backward(d_row: Floats, d_out: Tile, n: int) -> None:
    for i in range(n):
        d_row[i] += total(d_out[i])


@inner
def multiply(out: Tile, matrix: Floats, row_step: int, column_step: int, x: Tile, n_out: int, n_in: int) -> None:
    """`out += matrix @ x`. The steps say where the matrix's next row and column are, so swapping them transposes it."""
    partial, blocked = registers(), n_out - n_out % _ROWS
    for first in range(0, blocked, _ROWS):
        for row in range(_ROWS):
            partial[row] = out[first + row]
        for i in range(n_in):
            column, value = matrix + (first * row_step + i * column_step), x[i]
            for row in range(_ROWS):
                partial[row] += column[row * row_step] * value
        for row in range(_ROWS):
            out[first + row] = partial[row]
    for row in range(blocked, n_out):
        result = out[row]
        for i in range(n_in):
            result += matrix[row * row_step + i * column_step] * x[i]
        out[row] = result


@inner
def multiply_backward(d_x: Tile, d_matrix: Floats, d_out: Tile, matrix: Floats, x: Tile, n_out: int, n_in: int) -> None:
    """For a contiguous matrix."""
    multiply(d_x, matrix, 1, n_in, d_out, n_in, n_out)
    # The matrix's gradient is a sum over rounds, so `x` is turned until each round is a vector.
    rounds, d, blocked = registers(), floats(d_out), n_in - n_in % WIDTH
    for first in range(0, blocked, WIDTH):
        for i in range(WIDTH):
            rounds[i] = x[first + i]
        transpose(rounds)
        for row in range(n_out):
            place, factors = d_matrix + (row * n_in + first), d + row * WIDTH
            even, odd = load_whole(place), lanes(0)
            for lane in range(0, WIDTH, 2):
                even += factors[lane] * rounds[lane]
                odd += factors[lane + 1] * rounds[lane + 1]
            store_whole(place, even + odd)
    for i in range(blocked, n_in):
        for row in range(n_out):
            d_matrix[row * n_in + i] += total(d_out[row] * x[i])


@inner
def linear(out: Tile, w: Weights, x: Tile, n_out: int, n_in: int) -> None:
    """`out += weight @ x + bias`"""
    add_shared(out, w[1], n_out)
    multiply(out, w[0], n_in, 1, x, n_out, n_in)


@inner
def linear_backward(d_x: Tile, d_w: Weights, d_out: Tile, w: Weights, x: Tile, n_out: int, n_in: int) -> None:
    add_shared_backward(d_w[1], d_out, n_out)
    multiply_backward(d_x, d_w[0], d_out, w[0], x, n_out, n_in)


@inner
def layer_norm(out: Tile, w: Weights, x: Tile, n: int) -> None:
    """`x` becomes what the gradient needs: its standardised self, and in `x[n]` its inverse deviation."""
    mean = lanes(0)
    for i in range(n):
        mean += x[i]
    mean *= 1 / n
    for i in range(n):
        x[i] -= mean
    inverse = x[n] = 1 / sqrt(dot(x, x, n) * (1 / n) + NORM_EPSILON)
    weight, bias = w[0], w[1]
    for i in range(n):
        x[i] *= inverse
        out[i] = x[i] * weight[i] + bias[i]


@inner
def layer_norm_backward(d: Tile, d_w: Weights, w: Weights, x: Tile, n: int) -> None:
    """Turns the output's gradient into the input's."""
    mean, slope, weight, d_weight, d_bias = lanes(0), lanes(0), w[0], d_w[0], d_w[1]
    for i in range(n):
        d_weight[i] += total(d[i] * x[i])
        d_bias[i] += total(d[i])
        d[i] *= weight[i]
        mean += d[i]
        slope += d[i] * x[i]
    mean, slope, inverse = mean * (1 / n), slope * (1 / n), x[n]
    for i in range(n):
        d[i] = (d[i] - mean - x[i] * slope) * inverse


@inner
def gather(out: Tile, matrix: Floats, rows: Integers, row_step: int, n: int) -> None:
    """Each round takes `n` numbers from its own row of a matrix."""
    square, blocked = registers(), n - n % WIDTH
    for first in range(0, blocked, WIDTH):
        for lane in range(WIDTH):
            square[lane] = load_whole(matrix + (rows[lane] * row_step + first))
        transpose(square)
        for i in range(WIDTH):
            out[first + i] = square[i]
    for i in range(blocked, n):
        for lane in range(WIDTH):
            floats(out + i)[lane] = matrix[rows[lane] * row_step + i]


@inner
def scatter(matrix: Floats, rows: Integers, row_step: int, x: Tile, n: int) -> None:
    """Each round adds `n` numbers to its own row of a matrix: the gradient of `gather`."""
    square, blocked = registers(), n - n % WIDTH
    for first in range(0, blocked, WIDTH):
        for i in range(WIDTH):
            square[i] = x[first + i]
        transpose(square)
        for lane in range(WIDTH):
            place = matrix + (rows[lane] * row_step + first)
            store_whole(place, load_whole(place) + square[lane])
    for i in range(blocked, n):
        for lane in range(WIDTH):
            matrix[rows[lane] * row_step + i] += floats(x + i)[lane]


_IN_ORDER = tuple(range(WIDTH))


@inner
def read_rows(out: Tile, matrix: Floats, n: int) -> None:
    """The rounds take the first rows of a contiguous matrix, in order."""
    gather(out, matrix, _IN_ORDER, n, n)


@inner
def add_to_rows(matrix: Floats, x: Tile, n: int) -> None:
    scatter(matrix, _IN_ORDER, n, x, n)
