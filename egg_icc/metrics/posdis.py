"""Positional disentanglement (Chaabouni et al., 2020)."""

from typing import Any

from egg_icc.metrics.disentanglement import MAX_ITEMS, information_gap, why_undefined
from egg_icc.metrics.inputs import as_language, categories, undefined


def posdis(
    attributes: Any, messages: Any, eos: int | None = None, *, max_items: int | None = MAX_ITEMS, seed: int = 0
) -> float:
    """1 if each position tells of one attribute and no other. "Ended" counts as one more symbol.

    It takes the `attributes` `[n, A]` of n items, and their `messages` `[n, L]`.

    >>> posdis([[0, 0], [0, 1], [1, 0], [1, 1]], [[5, 7], [5, 8], [6, 7], [6, 8]])
    1.0
    """
    meanings, said = as_language(attributes, messages, eos, max_items, seed)
    if reason := why_undefined(meanings, said.symbols, "all messages are the same"):
        return undefined("posdis", reason)
    return information_gap(said.symbols, categories(meanings))
