"""Matrix products in float32, each by the quickest means for its size."""

import math
from functools import cached_property

import numpy as np
import torch

from egg_icc.agents.kernels import matrices
from egg_icc.agents.kernels.compiling import run

_SMALL = 4_000_000
"""With fewer multiplications than this, a library's call and its threads cost more than they save."""
_ROWS_AT_ONCE = 512
"""A sum over this many rows runs at full speed, and its rows still fit the CPU's cache."""
_NO_BIAS = np.empty(0, np.float32)
# torch's own `@` is MKL's, which runs at half of oneDNN's speed on AMD's CPUs.
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def empty(*shape: int) -> np.ndarray:
    """Floats that begin at a cache line. They are NumPy's, which asks for huge pages and so has few page faults."""
    size = math.prod(shape)
    memory = np.empty(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)


def zeros(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.float32)


class Affine:
    """The function `x @ matrix + bias`, for a matrix that is used many times."""

    def __init__(self, matrix: np.ndarray, bias: np.ndarray | None = None) -> None:
        self.matrix = matrix
        self.bias = bias

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if len(x) * self.matrix.size < _SMALL:
            out = np.empty((len(x), self.matrix.shape[1]), np.float32)
            added = _NO_BIAS if self.bias is None else self.bias
            if x.flags.c_contiguous:
                run(matrices.multiply, out, x, self._by_rows, added)
            else:
                run(matrices.multiply_transposed, out, x.T, self._by_rows, added)
            return out
        weight = torch.from_numpy(self.matrix.T)
        bias = None if self.bias is None else torch.from_numpy(self.bias)
        if _HAS_ONEDNN and torch.backends.mkldnn.enabled:
            return torch.ops.mkldnn._linear_pointwise.default(torch.from_numpy(x), weight, bias, "none", [], "").numpy()
        return torch.nn.functional.linear(torch.from_numpy(x), weight, bias).numpy()

    @cached_property
    def _by_rows(self) -> np.ndarray:
        return self.matrix if self.matrix.flags.c_contiguous else torch.from_numpy(self.matrix).contiguous().numpy()


def product(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return Affine(y)(x)


class OuterSum:
    """The sum of `x.T @ y` over many pairs, as for a weight's gradient. Small pairs are joined into one product."""

    def __init__(self) -> None:
        self._xs: list[np.ndarray] = []
        self._ys: list[np.ndarray] = []
        self._n_rows = 0
        self._sum: np.ndarray | None = None

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        self._xs.append(x)
        self._ys.append(y)
        self._n_rows += len(x)
        if self._n_rows >= _ROWS_AT_ONCE:
            self._multiply()

    def total(self) -> np.ndarray | None:
        """None if nothing was added."""
        if self._xs:
            self._multiply()
        return self._sum

    def _multiply(self) -> None:
        x = np.concatenate(self._xs)
        y = np.concatenate(self._ys)
        self._xs.clear()
        self._ys.clear()
        self._n_rows = 0
        part = product(x.T, y)
        if self._sum is None:
            self._sum = part
        else:
            self._sum += part
