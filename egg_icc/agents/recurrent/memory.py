"""Memory for float32 arrays. Fresh memory costs a page fault for each page, up to a quarter of a wide network's step.

It comes from NumPy, which asks for huge pages and so has fewer faults than torch.
"""

import math
import weakref
from contextlib import suppress

import numpy as np

_LARGE = 4_000_000
"""Floats. Smaller arrays are left to the C library."""
_spare: list[np.ndarray] = []

# glibc keeps freed memory for reuse, up to twice the largest block that was ever freed. That counts up to this size.
np.empty(32_000_000, np.uint8)


def empty(*shape: int) -> np.ndarray:
    return np.empty(shape, np.float32)


def zeros(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.float32)


def aligned(n_rows: int, n_columns: int) -> np.ndarray:
    """An empty matrix that begins at a cache line, which our kernel reads a fifth quicker."""
    memory = empty(n_rows * n_columns + 16)
    start = -memory.__array_interface__["data"][0] % 64 // 4
    return memory[start : start + n_rows * n_columns].reshape(n_rows, n_columns)


def recycled(*shape: int) -> np.ndarray:
    """An empty array. If it is large, its memory is kept for the next such array once its last view is gone."""
    size = math.prod(shape)
    if size < _LARGE:
        return empty(*shape)
    memory = empty(0)
    with suppress(IndexError):
        while len(memory) < size:  # those that are too small are freed
            memory = _spare.pop()
    if len(memory) < size:
        memory = empty(size + size // 8)  # the next batch's messages may be longer
    lent = np.frombuffer(memory.data, np.float32, size)  # views of this array keep it alive, and not just the memory
    weakref.finalize(lent, _spare.append, memory)
    return lent.reshape(shape)
