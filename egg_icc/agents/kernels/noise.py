"""The two logarithms of `channel.gumbel_noise`."""

import numpy as np

from egg_icc.agents.kernels.algebra import log
from egg_icc.agents.kernels.lanes import if_less, tile

_TINY = float(np.finfo(np.float32).tiny)


def forward(numbers: tuple[int, ...], _: float) -> None:
    """Takes the address of uniform numbers, which become the noise, and how many vectors they fill."""
    vectors, n_vectors = tile(numbers[0]), numbers[1]
    for i in range(n_vectors):
        vectors[i] = 0 - log(if_less(_TINY, vectors[i], vectors[i], _TINY))
    for i in range(n_vectors):
        vectors[i] = 0 - log(vectors[i])
