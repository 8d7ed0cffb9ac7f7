"""Topographic similarity (Brighton and Kirby, 2006): do similar items get similar messages?"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform

from egg_icc.errors import InputError
from egg_icc.metrics.distances import edits, mismatches
from egg_icc.metrics.inputs import flat_attributes, sample, undefined
from egg_icc.metrics.messages import Messages, as_messages, continuous_vectors
from egg_icc.metrics.ranks import spearman

Distance = str | Callable[[np.ndarray, np.ndarray], float]

EDIT_DISTANCES = ("edit", "edit_over_longer")
"""Levenshtein's distance, divided by the pair's mean length or by its longer length."""


def topsim(
    attributes: Any,
    messages: Any,
    eos: int | None = None,
    *,
    attribute_distance: Distance = "hamming",
    message_distance: Distance = "edit",
    max_items: int | None = 2000,
    seed: int = 0,
) -> float:
    """Spearman's correlation between the distances of items and those of their messages, over all pairs.

    It takes the `attributes` `[n, A]` of n items, and their `messages` `[n, L]`.

    A distance is `"edit"` (divided by the pair's mean length, as in EGG), `"edit_over_longer"` (as in studies of
    iterated learning), any name that SciPy's `pdist` knows, or a function of two rows. Attributes may be real numbers
    of any shape; each item's are flattened. So may messages, given a distance between vectors such as `"euclidean"`.

    >>> round(topsim([[0, 0], [0, 1], [1, 1]], [[5, 7], [5, 8], [6, 8]]), 6)
    1.0
    """
    vectors = None if message_distance in EDIT_DISTANCES else continuous_vectors(messages)
    said = as_messages(messages, eos) if vectors is None else vectors
    rows = sample(len(said), max_items, seed)
    meanings = flat_attributes(attributes, len(said))[rows]
    said = said[rows]
    if len(said) < 3:
        return undefined("topsim", f"it needs at least 3 items, and there are {len(said)}")
    distances = {
        "items": _row_distances(meanings, attribute_distance),
        "messages": _message_distances(said, message_distance),
    }
    for what, pairs in distances.items():
        if not np.isfinite(pairs).all():
            return undefined("topsim", f"the distance between some {what} is not finite (cosine of zeros, say)")
        if pairs.min() == pairs.max():
            return undefined("topsim", f"all {what} are " + ("equally far apart" if pairs[0] else "the same"))
    return spearman(*distances.values())


# Only the order of distances matters, so these two return small integers in that order wherever they can.


def _row_distances(rows: np.ndarray, distance: Distance) -> np.ndarray:
    if distance in EDIT_DISTANCES:
        return _message_distances(as_messages(np.unique(rows, return_inverse=True)[1].reshape(rows.shape)), distance)
    if distance == "hamming":
        return squareform(mismatches(rows), checks=False)
    try:
        return pdist(rows.astype(np.float64), distance)
    except ValueError as error:
        if callable(distance):
            raise
        known = "hamming, edit, edit_over_longer, cosine or euclidean"
        raise InputError(f"cannot use the distance {distance!r}; try {known}") from error


def _message_distances(said: Messages | np.ndarray, distance: Distance) -> np.ndarray:
    if not isinstance(said, Messages):
        return _row_distances(said, distance)
    if callable(distance):
        rows = [np.array(message) for message in said.lists()]
        return np.array([distance(one, other) for i, one in enumerate(rows) for other in rows[i + 1 :]], dtype=float)
    if distance not in EDIT_DISTANCES:
        return _row_distances(said.symbols, distance)
    counts = squareform(edits(said, said), checks=False)
    if said.lengths.min() == said.lengths.max():
        return counts
    lengths = said.lengths.astype(np.min_scalar_type(2 * said.lengths.max()))
    combine = np.add if distance == "edit" else np.maximum  # the sum ranks pairs as the mean does
    totals = squareform(combine.outer(lengths, lengths), checks=False)
    ratios = np.arange(int(counts.max()) + 1)[:, None] / np.arange(int(totals.max()) + 1).clip(min=1)
    order = np.unique(ratios, return_inverse=True)[1].reshape(ratios.shape).astype(np.uint32)
    return order[counts, totals]
