"""What every metric does first: check its inputs and sample the items. And what it does if it has no value."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from egg_icc.errors import InputError
from egg_icc.metrics.arrays import as_array, whole
from egg_icc.metrics.messages import Messages, as_messages


class UndefinedMetricWarning(UserWarning):
    """A metric has no value for this language, so it is NaN."""


def undefined(metric: str, reason: str) -> float:
    """NaN, with a warning that points at the metric's caller."""
    warnings.warn(f"{metric} is undefined: {reason}", UndefinedMetricWarning, stacklevel=3)
    return math.nan


@contextmanager
def undefined_reasons() -> Iterator[list[str]]:
    """Hold back the block's `UndefinedMetricWarning`s. When it ends, the list has their texts."""
    reasons: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UndefinedMetricWarning)
        yield reasons
    for warning in caught:
        if warning.category is UndefinedMetricWarning:
            reasons.append(str(warning.message))
        else:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)


def as_language(
    attributes: Any, messages: Any, eos: int | None, max_items: int | None, seed: int = 0
) -> tuple[np.ndarray, Messages]:
    """Flat attributes `[n, A]` and their messages, for at most `max_items` items."""
    said = as_messages(messages, eos)
    rows = sample(len(said), max_items, seed)
    return flat_attributes(attributes, len(said))[rows], said[rows]


def flat_attributes(attributes: Any, n_messages: int) -> np.ndarray:
    """`[n, A]`, with a row for each message."""
    meanings = as_array(attributes, "attributes")
    if len(meanings) != n_messages:
        raise InputError(f"there are attributes for {len(meanings)} items, but {n_messages} messages")
    if meanings.size == 0:
        raise InputError("the items have no attributes")
    return meanings.reshape(len(meanings), -1)


def sample(n: int, max_items: int | None, seed: int) -> np.ndarray | slice:
    """All `n` rows, or a seeded uniform sample of `max_items` of them, in order."""
    if max_items is not None and max_items < 2:
        raise InputError(f"max_items must be at least 2, or None for all, not {max_items}")
    if max_items is None or n <= max_items:
        return slice(None)
    return np.sort(np.random.default_rng(seed).choice(n, max_items, replace=False))


def categories(attributes: np.ndarray) -> np.ndarray:
    """Attributes as integers, for the metrics that treat each value as a category."""
    return whole(attributes, "attributes", "bin them first")


def codes(columns: np.ndarray) -> np.ndarray:
    """Number each column's values from 0.

    >>> codes(np.array([[7, 1], [3, 1], [7, 9]])).tolist()
    [[1, 0], [0, 0], [1, 1]]
    """
    return np.stack([np.unique(column, return_inverse=True)[1] for column in columns.T], axis=1)


def row_codes(rows: np.ndarray) -> np.ndarray:
    """Number the distinct rows from 0."""
    return np.unique(rows, axis=0, return_inverse=True)[1].reshape(-1)
