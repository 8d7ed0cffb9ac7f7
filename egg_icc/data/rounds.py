"""Rounds of the reference game: a target, hidden at a random place among distractors."""

import numpy as np
import torch
from torch import Tensor

from egg_icc.errors import InputError

Batch = tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]
"""As EGG has it: targets `[B, F]`, their places `[B]`, contexts `[B, K, F]`, and `aux_input`."""


def check_context(size: int, n_items: int, where: str) -> None:
    if size < 2:
        raise InputError(f"a context needs at least 2 items, not {size}")
    if size > n_items:
        way_out = f"--context_size can be at most {n_items}" if n_items > 1 else "give it more items"
        raise InputError(f"a context of {size} needs {size} items, but {where} has {n_items}; {way_out}")


def draw_distinct(n: int, k: int, excluded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row of `excluded` (distinct and ascending), a uniform set of `k` other numbers below `n`.

    Floyd's algorithm, on all rows at once: its cost does not grow with `n`.
    """
    free = n - excluded.shape[1]
    tops = np.arange(free - k, free)
    drawn = rng.integers(tops + 1, size=(len(excluded), k))
    for column in range(1, k):
        drawn[(drawn[:, :column] == drawn[:, column, None]).any(1), column] = tops[column]
    for skipped in excluded.T:
        drawn += drawn >= skipped[:, None]
    return drawn


def place_targets(targets: np.ndarray, distractors: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Contexts `[n, K]` and each target's random place in its own `[n]`."""
    contexts = np.column_stack([distractors, targets])
    rows, places = np.arange(len(targets)), rng.integers(contexts.shape[1], size=len(targets))
    contexts[rows, -1] = contexts[rows, places]
    contexts[rows, places] = targets
    return torch.from_numpy(contexts), torch.from_numpy(places)


def draw_contexts(targets: np.ndarray, n_items: int, size: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Item indices `[n, size]`, distinct within a row, and the targets' places `[n]`."""
    return place_targets(targets, draw_distinct(n_items, size - 1, targets[:, None], rng), rng)


def fingerprints(items: Tensor) -> Tensor:
    """One number an item, equal for equal items and (but for a vanishing chance) only for those."""
    flat = items.detach().flatten(1)
    flat = flat.cpu() if flat.is_mps else flat  # which has no float64
    weights = torch.arange(1, flat.shape[1] + 1, dtype=torch.float64, device=flat.device).square().sin()
    return torch.cat([(some * weights).sum(1) for some in flat.split(256)])
