"""Matrix products in float32, each by the quickest means for its size."""

import numpy as np
import torch

from egg_icc.agents.kernels import matrices
from egg_icc.agents.kernels.compiling import run
from egg_icc.agents.kernels.lanes import WIDTH

_ROWS_AT_ONCE = 512
"""A sum over this many rows runs at full speed, and its rows still fit the CPU's cache."""
_NO_BIAS = np.empty(0, np.float32)
# torch's own `@` is MKL's, which runs at half of oneDNN's speed on AMD's CPUs.
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def empty(*shape: int) -> np.ndarray:
    """NumPy asks for huge pages, so a large array has far fewer page faults than a tensor."""
    return np.empty(shape, np.float32)


def zeros(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.float32)


def _aligned(*shape: int) -> np.ndarray:
    """Our kernel is quicker on a matrix that begins at a cache line. torch's memory does, but takes longer to get."""
    if shape[-1] % WIDTH or shape[0] * shape[-1] < 10_000:
        return empty(*shape)
    return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()


def transposed(x: np.ndarray) -> np.ndarray:
    """`x.T` as a contiguous copy."""
    out = _aligned(x.shape[1], len(x))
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
        self._bias = _NO_BIAS if bias is None else bias
        self._small_product = _small_product()

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if len(x) * self._matrix.size >= self._small_product:
            return self._by_torch(x)
        if not self._matrix.flags.c_contiguous:
            self._matrix = transposed(self._matrix.T)
        out = np.empty((len(x), self._matrix.shape[1]), np.float32)
        run(matrices.multiply, out, x, self._matrix, self._bias)
        return out

    def _by_torch(self, x: np.ndarray) -> np.ndarray:
        weight = torch.from_numpy(self._matrix.T)
        bias = torch.from_numpy(self._bias) if self._bias.size else None
        if _HAS_ONEDNN and torch.backends.mkldnn.enabled:
            return torch.ops.mkldnn._linear_pointwise.default(torch.from_numpy(x), weight, bias, "none", [], "").numpy()
        return torch.nn.functional.linear(torch.from_numpy(x), weight, bias).numpy()


def outer_product(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`x.T @ y`"""
    if x.shape[1] * y.size >= _small_product():
        return Affine(y)(transposed(x))
    out = empty(x.shape[1], y.shape[1])
    run(matrices.multiply_transposed, out, x, y, _NO_BIAS)
    return out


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
        part = outer_product(_joined(self._xs), _joined(self._ys))
        self._xs.clear()
        self._ys.clear()
        self._n_rows = 0
        if self._sum is None:
            self._sum = part
        else:
            self._sum += part


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts, out=_aligned(sum(map(len, parts)), parts[0].shape[1]))
