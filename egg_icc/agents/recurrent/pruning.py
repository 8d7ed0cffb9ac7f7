"""Leaving out the rows of a step that would repeat another's work, or whose work would change nothing."""

import numpy as np

from egg_icc.agents.kernels import matrices
from egg_icc.agents.kernels.compiling import run
from egg_icc.agents.recurrent.steps import ROW_MULTIPLE, CellStep


def prefix_tree(symbols: np.ndarray, lengths: np.ndarray) -> tuple[list[CellStep], np.ndarray]:
    """Steps with a row for each distinct prefix of the messages `[L, B]`, all from one first state.

    Also the row at which each message ends, counted through all steps.
    """
    symbols = symbols[: lengths.max()]
    length, batch = symbols.shape
    symbols = np.where(np.arange(length)[:, None] < lengths, symbols, -1)
    order = np.lexsort(symbols[::-1])
    symbols = symbols[:, order]
    # In sorted order, a prefix is new where it differs from that of the message before.
    differs = np.diff(symbols, axis=1, prepend=-2) != 0
    is_new = np.logical_or.accumulate(differs) & (symbols >= 0)
    rows = is_new.cumsum(1) - 1

    # The rows that fill a step up hear symbol 0, and nobody reads their states.
    sizes = _rounded_up(rows[:, -1] + 1, batch)
    parents = np.zeros((length, batch), np.int64)
    heard = np.zeros((length, batch), np.int64)
    step, message = is_new.nonzero()
    parents[step, rows[step, message]] = np.where(step > 0, rows[step - 1, message], 0)
    heard[step, rows[step, message]] = symbols[step, message]
    steps = [CellStep(size, parents[t, :size], heard[t, :size]) for t, size in enumerate(sizes.tolist())]

    last_step = lengths - 1
    starts = sizes.cumsum() - sizes
    return steps, starts[last_step] + rows[last_step, order.argsort()]


def rows_with_gradient(d_outputs: np.ndarray) -> list[np.ndarray]:
    """For each step, the messages that get a gradient `[L, B, n]` then or later. Steps with none are left off.

    A loss that ignores what follows the end symbol so costs nothing there, and the result is the same.
    """
    length, batch = d_outputs.shape[:2]
    n_steps = np.empty(batch, np.int64)
    run(matrices.count_steps, n_steps, d_outputs)
    if n_steps.min() == length:
        return [np.arange(batch)] * length
    longest_first = (-n_steps).argsort(kind="stable")
    sizes = (np.arange(n_steps.max())[:, None] < n_steps).sum(1)
    return [np.sort(longest_first[:size]) for size in _rounded_up(sizes, batch)]


def _rounded_up(sizes: np.ndarray, batch: int) -> np.ndarray:
    return np.minimum(sizes + -sizes % ROW_MULTIPLE, batch)
