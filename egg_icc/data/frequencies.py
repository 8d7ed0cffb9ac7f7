"""How often items occur."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc.errors import InputError


def zipf(n_items: int, seed: int) -> Tensor:
    """Double `[n]`: 1, 1/2, 1/3 and so on, dealt out at random."""
    return 1 / torch.from_numpy(np.random.default_rng([seed, n_items]).permutation(n_items) + 1.0)


def even_values(items: Tensor) -> Tensor:
    """Weights `[n]` for 0/1 items `[n, F]`, as if one drew a feature evenly, and then an item that has it.

    To have no feature counts as one more feature.
    """
    weights = items @ (1 / items.sum(0).clamp(min=1))
    is_empty = weights == 0
    return torch.where(is_empty, 1 / is_empty.sum().clamp(min=1), weights)


def as_shares(weights: Any, n_items: int, what: str = "weights") -> np.ndarray:
    """A weight for each item, scaled so that they add up to 1."""
    try:
        given = np.array(weights.tolist() if hasattr(weights, "tolist") else weights, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers, one for each item: {error}") from error
    if given.shape != (n_items,):
        raise InputError(f"{what} must be one number for each of {n_items:,} items, not of shape {[*given.shape]}")
    for cause, wrong in {"missing": np.isnan(given), "negative": given < 0, "infinite": np.isinf(given)}.items():
        if wrong.any():
            raise InputError(f"{what} cannot be {cause}, but that of item {wrong.argmax()} is {given[wrong][0]:g}")
    if not given.any():
        raise InputError(f"all {what} are zero; at least one item must occur")
    given /= given.max()  # so that the sum stays in range
    return given / given.sum()
