"""A step of torch's RMSProp with its default smoothing and epsilon, in one pass over the weights."""

import numba
import numpy as np

from egg_icc.agents.kernels.lanes import floats

ALPHA, EPSILON = 0.99, 1e-8


def step(numbers: tuple[int, ...], lr: float) -> None:
    """Takes a count, and the addresses of the weights, of their gradient and of its running mean square."""
    n = numbers[0]
    weights, gradient = numba.carray(floats(numbers[1]), n), numba.carray(floats(numbers[2]), n)
    squares = numba.carray(floats(numbers[3]), n)
    for i in range(n):
        squares[i] = np.float32(ALPHA) * squares[i] + np.float32(1 - ALPHA) * gradient[i] * gradient[i]
        weights[i] -= np.float32(lr) * gradient[i] / (np.sqrt(squares[i]) + np.float32(EPSILON))
