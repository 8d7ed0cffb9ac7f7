"""Concept best-matching (Carmeli, Belinkov and Meir, 2024)."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from egg_icc.metrics.bags import bags
from egg_icc.metrics.inputs import as_language


def best_match(
    attributes: Any, messages: Any, eos: int | None = None, *, max_items: int | None = 20_000, seed: int = 0
) -> float:
    """1 if a dictionary with one symbol for each attribute value translates every message, with nothing left over.

    The best such dictionary is found. The score is the number of symbols that it translates correctly, over the sum,
    for each item, of its symbols or its attributes `[n, A]`, whichever are more. Every occurrence counts.

    >>> best_match([[0, 0], [0, 1], [1, 0], [1, 1]], [[5, 7], [8, 5], [7, 6], [6, 8]])
    1.0
    """
    concepts, symbols = bags(*as_language(attributes, messages, eos, max_items, seed))
    together = (concepts.T @ symbols).toarray()
    matched = together[linear_sum_assignment(together, maximize=True)].sum()
    return float(matched / np.maximum(concepts.sum(axis=1), symbols.sum(axis=1)).sum())
