"""Context independence (Bogin, Geva and Berant, 2018)."""

from typing import Any

import numpy as np
from scipy import sparse

from egg_icc.metrics.bags import bags
from egg_icc.metrics.inputs import as_language, undefined

_STEPS = 30


def context_independence(
    attributes: Any, messages: Any, eos: int | None = None, *, max_items: int | None = 2000, seed: int = 0
) -> float:
    """1 if each value of the `attributes` `[n, A]` has a symbol that means it and nothing else, in every message.

    It is the mean over values c of p(c|v) p(v|c), where v is the symbol with the highest p(c|v). As in the paper, both
    probabilities are from IBM Model 1, so that a symbol is not credited to all the values that it is said with.

    >>> round(context_independence([[0, 0], [0, 1], [1, 0], [1, 1]], [[5, 7], [8, 5], [7, 6], [6, 8]]), 3)
    1.0
    """
    concepts, symbols = bags(*as_language(attributes, messages, eos, max_items, seed))
    if not symbols.nnz:
        return undefined("context_independence", "all messages are empty")
    concept_given_symbol = _translation(symbols, concepts).T
    symbol_given_concept = _translation(concepts, symbols)
    best = np.arange(concepts.shape[1]), concept_given_symbol.argmax(axis=1)
    return float(np.mean(concept_given_symbol[best] * symbol_given_concept[best]))


def _translation(sources: sparse.csr_array, targets: sparse.csr_array) -> np.ndarray:
    """p(target | source) `[S, T]`, by expectation maximisation from a uniform start."""
    chances = np.ones((sources.shape[1], targets.shape[1]))
    rows = targets.tocoo().row
    for _ in range(_STEPS):
        explained = (sources @ chances)[rows, targets.indices]
        weights = sparse.csr_array(
            (targets.data / explained.clip(min=1e-300), targets.indices, targets.indptr), targets.shape
        )
        chances = chances * (sources.T @ weights).toarray()
        chances /= chances.sum(axis=1, keepdims=True).clip(min=1e-300)
    return chances
