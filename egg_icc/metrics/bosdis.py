"""Bag-of-symbols disentanglement (Chaabouni et al., 2020)."""

from typing import Any

import numpy as np

from egg_icc.metrics.disentanglement import MAX_ITEMS, information_gap, why_undefined
from egg_icc.metrics.inputs import as_language, categories, undefined


def bosdis(
    attributes: Any, messages: Any, eos: int | None = None, *, max_items: int | None = MAX_ITEMS, seed: int = 0
) -> float:
    """1 if how often each symbol occurs, wherever it stands, tells of one attribute and no other.

    It takes the `attributes` `[n, A]` of n items, and their `messages` `[n, L]`.

    >>> bosdis([[0, 0], [0, 1], [1, 0], [1, 1]], [[5, 7], [8, 5], [7, 6], [6, 8]])
    1.0
    """
    meanings, said = as_language(attributes, messages, eos, max_items, seed)
    spoken = said.spoken
    vocabulary, symbols = np.unique(said.symbols[spoken], return_inverse=True)
    bags = np.zeros((len(said), len(vocabulary)), dtype=np.min_scalar_type(spoken.shape[1]))
    np.add.at(bags, (spoken.nonzero()[0], symbols), 1)
    if reason := why_undefined(meanings, bags, "all messages hold the same symbols"):
        return undefined("bosdis", reason)
    return information_gap(bags, categories(meanings))
