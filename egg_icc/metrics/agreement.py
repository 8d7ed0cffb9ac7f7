"""Do two speakers use one language?"""

from typing import Any

import numpy as np

from egg_icc.errors import InputError
from egg_icc.metrics.distances import edits
from egg_icc.metrics.inputs import sample, undefined
from egg_icc.metrics.messages import as_messages


def agreement(
    first: Any,
    second: Any,
    eos: int | None = None,
    *,
    shuffled: bool = False,
    max_items: int | None = 2000,
    seed: int = 0,
) -> float:
    """How alike two speakers' messages for the same item are: 1 less the edit distance over the longer length.

    `first` and `second` are their messages `[n, L]` for the same n items.

    `shuffled=True` gives the baseline to read it against: the same figure for their messages about different items.

    >>> alice, bob = [[1, 2], [3, 4]], [[1, 2], [3, 2]]
    >>> agreement(alice, bob), agreement(alice, bob, shuffled=True)
    (0.75, 0.25)
    """
    ones = as_messages(first, eos)
    others = as_messages(second, eos)
    if len(ones) != len(others):
        raise InputError(f"one speaker has {len(ones)} messages and the other {len(others)}; give one for each item")
    rows = sample(len(ones), max_items, seed)
    ones = ones[rows]
    others = others[rows]
    if not shuffled:
        counts = edits(ones, others, paired=True)
        return float(1 - np.mean(counts / np.maximum(ones.lengths, others.lengths).clip(min=1)))
    if len(ones) < 2:
        return undefined("shuffled agreement", "there is only one item")
    shares = edits(ones, others) / np.maximum.outer(ones.lengths.clip(min=1), others.lengths)
    return float(1 - (shares.sum() - shares.trace()) / (shares.size - len(shares)))
