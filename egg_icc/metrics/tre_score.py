"""Our own calibrated form of TRE: can the messages of new items be composed from their attributes?"""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from egg_icc.metrics.distances import mismatches
from egg_icc.metrics.inputs import as_language, categories, codes, row_codes, undefined

FOLDS = 5
MIN_ITEMS = 16
MIN_COVERAGE = 0.75
_RIDGE = 1.0


def tre_score(
    attributes: Any, messages: Any, eos: int | None = None, *, max_items: int | None = 2000, seed: int = 0
) -> float:
    """1 if messages compose from attributes, 0 if they do so no better than shuffled ones.

    It takes the `attributes` `[n, A]` of n items, and their `messages` `[n, L]`.

    Each attribute value gets a vote for every symbol at every position, and an item's votes add up. The votes are
    fitted by ridge regression on four fifths of the items, and predict the symbols of the other fifth. The score is
    `(right - shuffled) / (1 - shuffled)`, where `shuffled` is the share that the same predictions get right when
    they are paired with the held-out messages at random.

    >>> items = [[colour, shape] for colour in range(6) for shape in range(6)]
    >>> tre_score(items, [[shape, colour + 6] for colour, shape in items])
    1.0
    """
    meanings, said = as_language(attributes, messages, eos, max_items, seed)
    values = codes(categories(meanings))
    items = row_codes(values)
    n_items = items.max() + 1
    if (said.symbols == said.symbols[0]).all():
        return undefined("tre_score", "all messages are the same")
    if n_items < MIN_ITEMS:
        return undefined("tre_score", f"{n_items} distinct items are too few to tell; it needs {MIN_ITEMS}")

    # An item's repeats share its fold, or a memorised message would pass as composed.
    folds = np.random.default_rng(seed).permutation(n_items)[items] % FOLDS
    shared = values.shape[1] - mismatches(values).astype(np.float64)
    symbols = codes(said.symbols)
    right = shuffled = unexplained = 0.0
    for fold in range(FOLDS):
        held = np.flatnonzero(folds == fold)
        kept = np.flatnonzero(folds != fold)
        weights, missed = _blend(shared, held, kept)
        unexplained += missed
        for position in symbols.T:
            truth = position[held]
            vocabulary = np.arange(position.max() + 1)
            guess = (weights @ (position[kept, None] == vocabulary)).argmax(axis=1)
            right += (guess == truth).sum()
            shuffled += np.bincount(truth, minlength=len(vocabulary))[guess].sum() / len(held)

    coverage = 1 - unexplained / (shared.trace() - shared.sum() / len(shared))
    if coverage < MIN_COVERAGE:
        return undefined(
            "tre_score",
            f"{n_items} distinct items are too few to tell for so many attribute values "
            f"(the others account for {max(coverage, 0):.0%} of a held-out item, and it needs {MIN_COVERAGE:.0%})",
        )
    if shuffled == symbols.size:
        return undefined("tre_score", "almost all messages are the same")
    return float((right - shuffled) / (symbols.size - shuffled))


def _blend(shared: np.ndarray, held: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, float]:
    """Ridge regression in its dual form, whose cost does not grow with the number of attribute values.

    `shared` counts the values that two items share. Returns each held-out item as a blend of the kept ones,
    `[held, kept]`, and the squared error with which those blends rebuild the held-out items' own values.
    """
    among_kept = shared[np.ix_(kept, kept)]
    across = shared[np.ix_(held, kept)]
    among_kept[np.diag_indices(len(kept))] += _RIDGE
    weights = cho_solve(cho_factor(among_kept, check_finite=False), across.T, check_finite=False).T
    return weights, shared[held, held].sum() - (weights * across).sum() - _RIDGE * (weights**2).sum()
