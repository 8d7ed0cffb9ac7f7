"""Least absolute deviations: many L1 regressions on one design, solved together.

Each is a linear program, but a general solver takes them one at a time, and a language has thousands.
Douglas-Rachford splitting (ADMM) needs only one projection a step, which is a matrix product for all of them at once.
"""

import numpy as np
from scipy import sparse

from egg_icc.store.progress import with_progress

TOLERANCE = 1e-3
"""A regression stops when its error is proved to be this near the minimum, as a share of its target's L1 norm."""

_THRESHOLD = 0.2  # it changes only the speed, and suits targets of 0 and 1
_CHECK_EVERY = 5
_MAX_STEPS = 5000  # against rounding that keeps the proof from closing; most need under 100
_BATCH_SIZE = 256  # so that a step's arrays stay in the CPU's cache


def least_deviations(basis: np.ndarray, targets: sparse.csr_array) -> float:
    """The summed L1 distance of the rows of `targets` `[T, n]` from the span of the orthonormal `basis` `[n, R]`."""
    basis = basis.astype(np.float32)
    total = 0.0
    for start in with_progress(range(0, targets.shape[0], _BATCH_SIZE), "fitting tre", "batch"):
        batch = targets[start : start + _BATCH_SIZE].toarray().astype(np.float32)
        total += _solve(basis, batch)
    return total


def _solve(basis: np.ndarray, targets: np.ndarray) -> float:
    norms = np.abs(targets).sum(axis=1, dtype=float)
    errors = norms.copy()  # the least so far; a fit of all zeros has these
    unsolved = np.arange(len(targets))
    state = targets.copy()
    for step in range(_MAX_STEPS):
        fit = state @ basis @ basis.T
        dual = fit - state
        residuals = fit - targets
        state = fit - np.clip(residuals + dual, -_THRESHOLD, _THRESHOLD)
        if step % _CHECK_EVERY == 0:
            errors[unsolved] = np.minimum(errors[unsolved], np.abs(residuals).sum(axis=1))
            goes_on = errors[unsolved] - _lower_bound(dual, targets) > TOLERANCE * norms[unsolved]
            unsolved = unsolved[goes_on]
            targets = targets[goes_on]
            state = state[goes_on]
            if not len(unsolved):
                break
    return float(errors.sum())


def _lower_bound(dual: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """By weak duality: `dual` is orthogonal to every fit, so scaled into [-1, 1] it bounds the error of any."""
    scale = np.abs(dual).max(axis=1).clip(min=1e-2)  # a dual of mere rounding errors must not be blown up
    return (-(dual * targets).sum(axis=1) / scale).clip(min=0)
