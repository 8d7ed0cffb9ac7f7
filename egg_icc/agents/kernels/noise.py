"""`channel.gumbel_noise`, from the numbers that torch's generator would give, but a vector at a time."""

import numba
import numpy as np

from egg_icc.agents.kernels.algebra import log
from egg_icc.agents.kernels.lanes import WIDTH, floats, if_less, inner, integers, tile

_TINY = float(np.finfo(np.float32).tiny)
# The Mersenne Twister of Matsumoto and Nishimura (1998). torch stores its state as 64-bit numbers: the seed, how many
# words are left (in the lower half), the place of the next, and the words.
_N, _M = 624, 397
_LEFT, _NEXT, _WORDS = 1, 2, 3


@inner
def _twisted(word: int, following: int, far: int) -> int:
    mixed = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return far ^ (mixed >> 1) ^ (-(following & 1) & 0x9908B0DF)


@inner
def _renew(words: np.ndarray) -> None:
    for i in range(_N - _M):
        words[i] = _twisted(words[i], words[i + 1], words[i + _M])
    for i in range(_M - 1):
        words[i + _N - _M] = _twisted(words[i + _N - _M], words[i + _N - _M + 1], words[i])
    words[_N - 1] = _twisted(words[_N - 1], words[0], words[_M - 1])


@inner
def _as_uniform(out: np.ndarray, words: np.ndarray) -> None:
    for i in range(len(out)):
        x = words[i] ^ (words[i] >> 11)
        x ^= (x << 7) & 0x9D2C5680
        x ^= (x << 15) & 0xEFC60000
        out[i] = np.float32(np.int32((x ^ (x >> 18)) & 0xFFFFFF)) * np.float32(2.0**-24)


def forward(numbers: tuple[int, ...], _: float) -> None:
    """Takes the address of whole vectors, how many numbers they need, and the address of the generator's state."""
    vectors, n, state = tile(numbers[0]), numbers[1], integers(numbers[2])
    stored, out = numba.carray(state + _WORDS, _N), numba.carray(floats(vectors), n)
    words, left, place, filled = stored.astype(np.uint32), (state[_LEFT] & 0xFFFFFFFF) - 1, state[_NEXT], 0
    while filled < n:
        if left == 0:
            _renew(words)
            left, place = _N, 0
        count = min(left, n - filled)
        _as_uniform(out[filled : filled + count], words[place:])
        filled, left, place = filled + count, left - count, place + count
    for i in range(_N):
        stored[i] = words[i]
    state[_LEFT], state[_NEXT] = (state[_LEFT] >> 32 << 32) + left + 1, place
    for i in range(-(-n // WIDTH)):
        vectors[i] = 0 - log(if_less(_TINY, vectors[i], vectors[i], _TINY))
    for i in range(-(-n // WIDTH)):
        vectors[i] = 0 - log(vectors[i])
