"""What every metric does first: check its inputs, cut messages at their end, and sample the items."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from egg_icc.errors import InputError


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


@dataclass(frozen=True, eq=False)
class Messages:
    """Messages of equal width. From its end on, each holds one filler that is no message's symbol."""

    symbols: np.ndarray
    lengths: np.ndarray
    vocab_size: int | None = None
    """Known if they came as one-hots."""

    def __len__(self) -> int:
        return len(self.symbols)

    def __getitem__(self, rows: np.ndarray | slice) -> "Messages":
        return Messages(self.symbols[rows], self.lengths[rows], self.vocab_size)

    def spoken(self) -> np.ndarray:
        """Bool `[n, L]`: the places before each message's end."""
        return np.arange(self.symbols.shape[1]) < self.lengths[:, None]

    def lists(self) -> list[list[int]]:
        return [row[:length] for row, length in zip(self.symbols.tolist(), self.lengths.tolist(), strict=True)]


def as_messages(messages: Any, eos: int | None = None) -> Messages:
    """Read any of the forms that the metrics take.

    >>> as_messages([[3, 0, 5], [1, 2]], eos=0).lists()
    [[3], [1, 2]]
    """
    if isinstance(messages, Messages):
        return messages
    vocab_size: int | None
    if isinstance(messages, list | tuple) and len({len(m) for m in messages if hasattr(m, "__len__")}) > 1:
        lengths = np.array([len(message) for message in messages])
        symbols = np.zeros((len(messages), lengths.max()), dtype=np.int64)
        said = _whole(_array([symbol for message in messages for symbol in message], "messages"), "messages")
        symbols[np.arange(lengths.max()) < lengths[:, None]] = said.argmax(axis=1) if said.ndim == 2 else said
        vocab_size = said.shape[1] if said.ndim == 2 else None
    else:
        symbols, vocab_size = _symbols(_array(messages, "messages"))
        lengths = np.full(len(symbols), symbols.shape[1])
    if eos is not None:
        lengths = np.minimum(lengths, np.logical_and.accumulate(symbols != eos, axis=1).sum(axis=1))
    filler = symbols.min(initial=0) - 1 if eos is None else eos
    filled = np.full((len(symbols), max(lengths.max(), 1)), filler, dtype=np.int64)
    cut = Messages(filled, lengths, vocab_size)
    filled[cut.spoken()] = symbols[Messages(symbols, lengths).spoken()]
    return cut


def _symbols(array: np.ndarray) -> tuple[np.ndarray, int | None]:
    if array.ndim > 3:
        raise InputError(f"messages must be symbols [n, L] or one-hot [n, L, V], not of shape {list(array.shape)}")
    # EGG's one-symbol games send a distribution [n, V].
    if array.ndim == 2 and array.dtype.kind == "f" and (array >= 0).all() and np.allclose(array.sum(1), 1, atol=1e-2):
        array = array[:, None, :]
    if array.ndim == 3:
        return array.argmax(axis=2), array.shape[2]
    return _whole(array, "messages").reshape(len(array), -1), None


def as_language(
    attributes: Any, messages: Any, eos: int | None, max_items: int | None, seed: int = 0
) -> tuple[np.ndarray, Messages]:
    """Flat attributes `[n, A]` and their messages, for at most `max_items` items."""
    meanings, said = _array(attributes, "attributes"), as_messages(messages, eos)
    if len(meanings) != len(said):
        raise InputError(f"there are attributes for {len(meanings)} items, but {len(said)} messages")
    if meanings.size == 0:
        raise InputError("the items have no attributes")
    rows = sample(len(said), max_items, seed)
    return meanings.reshape(len(meanings), -1)[rows], said[rows]


def sample(n: int, max_items: int | None, seed: int) -> np.ndarray | slice:
    """All `n` rows, or a seeded uniform sample of `max_items` of them, in order."""
    if max_items is not None and max_items < 2:
        raise InputError(f"max_items must be at least 2, or None for all, not {max_items}")
    if max_items is None or n <= max_items:
        return slice(None)
    return np.sort(np.random.default_rng(seed).choice(n, max_items, replace=False))


def categories(attributes: np.ndarray) -> np.ndarray:
    """Attributes as integers, for the metrics that treat each value as a category."""
    return _whole(attributes, "attributes")


def codes(columns: np.ndarray) -> np.ndarray:
    """Number each column's values from 0.

    >>> codes(np.array([[7, 1], [3, 1], [7, 9]])).tolist()
    [[1, 0], [0, 0], [1, 1]]
    """
    return np.stack([np.unique(column, return_inverse=True)[1] for column in columns.T], axis=1)


def row_codes(rows: np.ndarray) -> np.ndarray:
    """Number the distinct rows from 0."""
    return np.unique(rows, axis=0, return_inverse=True)[1].reshape(-1)


def _array(values: Any, what: str) -> np.ndarray:
    if isinstance(values, list | tuple) and values and isinstance(values[0], torch.Tensor):
        values = [value.tolist() for value in values]
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        values = values.float() if values.dtype == torch.bfloat16 else values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"the rows of {what} differ in length") from error
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise InputError(f"{what} must be an array of numbers with one row per item")
    if len(array) == 0:
        raise InputError(f"there are no {what} to measure")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"{what} hold NaN or infinity")
    return array


def _whole(array: np.ndarray, what: str) -> np.ndarray:
    if array.dtype.kind == "f" and (fractions := array[array != array.round()]).size:
        raise InputError(f"{what} must be whole numbers for this metric, but one is {fractions[0]:g}; bin them first")
    return array.astype(np.int64, copy=False)
