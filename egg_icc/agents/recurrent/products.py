"""Matrix products in float32, each by the quickest means for its size."""

import numpy as np
import torch

from egg_icc.agents.kernels import matrices
from egg_icc.agents.kernels.compiling import run
from egg_icc.agents.recurrent.memory import aligned, zeros

_FITS_THE_CACHE = 250_000
"""Floats."""
_ROWS_AT_ONCE = 192
"""A library sums over this many rows at full speed, so the pairs of a large `OuterSum` wait until they have as many."""
_NO_BIAS = np.empty((1, 0), np.float32)
# torch's own `@` is MKL's, which runs at half of oneDNN's speed on AMD's CPUs.
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def transposed(x: np.ndarray) -> np.ndarray:
    """`x.T` as a contiguous copy."""
    out = aligned(x.shape[1], len(x))
    run(matrices.copy_transposed, out, x)
    return out


def add_to_rows(out: np.ndarray, places: np.ndarray, x: np.ndarray | None) -> None:
    """Add each row of `x` to the row of `out` that `places` names. Several may go to one."""
    run(matrices.add_at, out, places, x)


def column_sums(x: np.ndarray) -> np.ndarray:
    sums = zeros(x.shape[1])
    run(matrices.add_sum, sums, x)
    return sums


def _small_product() -> int:
    """With fewer multiplications than this, our kernel is quicker than a library. Threads make that pay sooner."""
    return 16_000_000 // min(torch.get_num_threads(), 4) ** 2


class Affine:
    """The function `x @ matrix + bias`, for a matrix that is used many times. It may be a transposed view."""

    def __init__(self, matrix: np.ndarray, bias: np.ndarray | None = None) -> None:
        self._matrix = matrix
        self._bias = bias
        self._bias_row = _NO_BIAS if bias is None else bias[None]
        self._small_product = _small_product()

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if len(x) * self._matrix.size >= self._small_product:
            return _by_torch(x, self._matrix, self._bias)
        if not self._matrix.flags.c_contiguous:
            self._matrix = transposed(self._matrix.T)
        out = np.empty((len(x), self._matrix.shape[1]), np.float32)
        run(matrices.multiply, out, x, self._matrix, self._bias_row)
        return out


def _by_torch(x: np.ndarray, matrix: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    """`x @ matrix + bias`, on all of torch's threads."""
    operands = (torch.from_numpy(x), torch.from_numpy(matrix.T), None if bias is None else torch.from_numpy(bias))
    if _HAS_ONEDNN and torch.backends.mkldnn.enabled:
        return torch.ops.mkldnn._linear_pointwise.default(*operands, "none", [], "").numpy()
    return torch.nn.functional.linear(*operands).numpy()


class OuterSum:
    """The sum of `x.T @ y` over many pairs, as for a weight's gradient. It is quickest if `y` is the narrower."""

    def __init__(self, n_rows: int, n_columns: int) -> None:
        self._shape = (n_rows, n_columns)
        self._small_product = _small_product() if n_rows * n_columns <= _FITS_THE_CACHE else 0
        self._sum_of_small: np.ndarray | None = None
        self._transposed_sum_of_large: np.ndarray | None = None
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        if x.size * y.shape[1] < self._small_product:
            if self._sum_of_small is None:
                self._sum_of_small = zeros(*self._shape)
            run(matrices.add_outer_product, self._sum_of_small, x, y)
            return
        self._waiting.append((x, y))
        if sum(len(x) for x, _ in self._waiting) >= _ROWS_AT_ONCE:
            self._add_waiting()

    def total(self) -> np.ndarray:
        if self._waiting:
            self._add_waiting()
        if self._transposed_sum_of_large is None:
            return zeros(*self._shape) if self._sum_of_small is None else self._sum_of_small
        return _added(transposed(self._transposed_sum_of_large), self._sum_of_small)

    def _add_waiting(self) -> None:
        x, y = (parts[0] if len(parts) == 1 else np.concatenate(parts) for parts in zip(*self._waiting, strict=True))
        self._waiting.clear()
        # The library reads its first operand by rows, and the narrower one is the quicker to transpose.
        self._transposed_sum_of_large = _added(_by_torch(transposed(y), x, None), self._transposed_sum_of_large)


def _added(x: np.ndarray, other: np.ndarray | None) -> np.ndarray:
    """It writes to `other`, so that a sum keeps its memory."""
    return x if other is None else np.add(other, x, out=other)


def outer_product(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`x.T @ y`"""
    product = OuterSum(x.shape[1], y.shape[1])
    product.add(x, y)
    return product.total()
