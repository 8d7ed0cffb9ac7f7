"""Zipf's law of abbreviation: do frequent items get short messages? (Chaabouni et al., 2019)"""

from typing import Any

import numpy as np

from egg_icc.errors import InputError
from egg_icc.metrics.arrays import as_array
from egg_icc.metrics.inputs import undefined
from egg_icc.metrics.messages import as_messages
from egg_icc.metrics.ranks import spearman


def abbreviation(frequencies: Any, messages: Any, eos: int | None = 0) -> float:
    """Spearman's rho of the `frequencies` `[n]` of n items and the lengths of their `messages` `[n, L]`.

    It is negative if frequent items get shorter messages, as in human languages.

    >>> abbreviation([50, 30, 20], [[7, 0, 0], [7, 8, 0], [7, 8, 9]])
    -1.0
    """
    weights = _checked(frequencies)
    lengths = as_messages(messages, eos).lengths
    if len(weights) != len(lengths):
        raise InputError(f"there are frequencies for {len(weights)} items, but {len(lengths)} messages")
    if weights.min() == weights.max():
        return undefined("abbreviation", "all items are equally frequent")
    if lengths.min() == lengths.max():
        return undefined("abbreviation", "all messages are equally long")
    return spearman(weights, lengths)


def shortest_lengths(frequencies: Any, vocab_size: int, max_len: int | None = None) -> np.ndarray:
    """`[n]`: each item's length in the shortest code that gives n items with these `frequencies` a message each.

    One of the `vocab_size` symbols is the end symbol. As in `abbreviation`, a length leaves it out, so the most
    frequent item has the empty message.

    >>> shortest_lengths([1, 9, 5, 3, 2], vocab_size=3).tolist()
    [2, 0, 1, 1, 2]
    """
    weights = _checked(frequencies)
    if vocab_size < 2:
        raise InputError(f"a code needs a symbol besides the end symbol, so vocab_size cannot be {vocab_size}")
    totals = [1]  # the messages of up to each length
    while totals[-1] < len(weights):
        if max_len is not None and len(totals) > max_len:
            raise InputError(
                f"{vocab_size} symbols and a length of up to {max_len} make {totals[-1]:,} messages, "
                f"too few for {len(weights):,} items"
            )
        totals.append(1 + (vocab_size - 1) * totals[-1])
    ranks = np.argsort(np.argsort(-weights, kind="stable"))
    return np.searchsorted(totals, ranks, side="right")


def _checked(frequencies: Any) -> np.ndarray:
    if isinstance(frequencies, list | tuple):
        frequencies = [np.nan if one is None else one for one in frequencies]
    weights = as_array(frequencies, "frequencies").astype(float)
    if weights.ndim != 1:
        raise InputError(f"frequencies must be one number for each item, not of shape {list(weights.shape)}")
    if weights.min() < 0:
        raise InputError(f"frequencies cannot be negative, but that of item {weights.argmin()} is {weights.min():g}")
    if not weights.any():
        raise InputError("all frequencies are zero; at least one item must occur")
    return weights
