"""`channel.gumbel_noise` from the very numbers that `torch.rand` would draw, many at a time.

torch's CPU generator is the Mersenne Twister (Matsumoto and Nishimura, 1998), and draws its numbers one by one.
"""

import numpy as np

from egg_icc.agents.kernels.algebra import log
from egg_icc.agents.kernels.lanes import WIDTH, Integers, floats, if_less, inner, integers, tile

_SIZE, _SHIFT = 624, 397
_TINY = float(np.finfo(np.float32).tiny)


@inner
def _twisted(word: int, following: int, far: int) -> int:
    joined = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return far ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)


@inner
def _renew(words: Integers) -> None:
    for i in range(_SIZE - _SHIFT):
        words[i] = _twisted(words[i], words[i + 1], words[i + _SHIFT])
    for i in range(_SIZE - _SHIFT, _SIZE - 1):
        words[i] = _twisted(words[i], words[i + 1], words[i + _SHIFT - _SIZE])
    words[_SIZE - 1] = _twisted(words[_SIZE - 1], words[0], words[_SHIFT - 1])


def forward(numbers: tuple[int, ...], _: float) -> None:
    """Takes a generator's state, which it moves on, and room for `n` numbers that is a whole number of vectors."""
    state, out, n = integers(numbers[0]), floats(numbers[1]), numbers[2]
    # After the seed come one more than the count of unused words, the place of the next, and the words.
    left, place, words, done = (state[1] & 0xFFFFFFFF) - 1, state[2], state + 3, 0
    while done < n:
        if left == 0:
            _renew(words)
            left, place = _SIZE, 0
        count = min(left, n - done)
        for i in range(count):
            y = words[place + i]
            y ^= y >> 11
            y ^= (y << 7) & 0x9D2C5680
            y ^= (y << 15) & 0xEFC60000
            out[done + i] = np.float32(np.int32((y ^ (y >> 18)) & 0xFFFFFF)) * np.float32(2.0**-24)
        left, place, done = left - count, place + count, done + count
    state[1], state[2] = (state[1] >> 32 << 32) | (left + 1), place
    vectors, n_vectors = tile(out), -(-n // WIDTH)
    for i in range(n_vectors):
        vectors[i] = 0 - log(if_less(_TINY, vectors[i], vectors[i], _TINY))
    for i in range(n_vectors):
        vectors[i] = 0 - log(vectors[i])
