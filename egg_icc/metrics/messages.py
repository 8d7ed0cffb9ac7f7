"""Messages in any of the forms that the metrics take, cut at their end."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from egg_icc.errors import InputError
from egg_icc.metrics.arrays import as_array, whole


@dataclass(frozen=True, eq=False)
class Messages:
    """Messages of equal width. A dialogue's turns lie side by side, each as wide as the longest."""

    symbols: np.ndarray
    """`[n, L]`. From its end on, each turn holds one filler that is no message's symbol."""
    spoken: np.ndarray
    """Bool `[n, L]`: the places before each turn's end."""
    vocab_size: int | None = None
    """Known if they came as one-hots."""
    turns: int = 1
    eos: int | None = None
    given_shape: tuple[int, ...] = ()
    """That of one message as it came, `[L]` or `[turns, L]`, with the places that none reaches."""

    def __len__(self) -> int:
        return len(self.symbols)

    def __getitem__(self, rows: np.ndarray | slice) -> "Messages":
        return replace(self, symbols=self.symbols[rows], spoken=self.spoken[rows])

    @property
    def lengths(self) -> np.ndarray:
        return self.spoken.sum(axis=1)

    def lists(self) -> list[list[int]]:
        said = self.symbols[self.spoken].tolist()
        ends = self.lengths.cumsum().tolist()
        return [said[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def as_messages(messages: Any, eos: int | None = None) -> Messages:
    """Read symbols `[n, L]`, dialogues `[n, turns, L]`, either as one-hots, or lists of unequal length.

    >>> as_messages([[3, 0, 5], [1, 2]], eos=0).lists()
    [[3], [1, 2]]
    >>> as_messages([[[3, 0, 5], [1, 2, 2]]], eos=0).lists()
    [[3, 1, 2, 2]]
    """
    if isinstance(messages, Messages):
        return messages
    symbols, spoken, vocab_size = read_symbols(messages)
    return cut(symbols, spoken, eos, vocab_size)


def cut(symbols: np.ndarray, spoken: np.ndarray, eos: int | None, vocab_size: int | None) -> Messages:
    """From what `read_symbols` gives."""
    if eos is not None:
        spoken = spoken & np.logical_and.accumulate(symbols != eos, axis=-1)
    filler = symbols.min(initial=0) - 1 if eos is None else eos
    longest = spoken.sum(axis=-1).max()
    shape = (*symbols.shape[:-1], max(longest, 1))
    kept = np.zeros(shape, dtype=bool)
    filled = np.full(shape, filler, dtype=np.int64)
    kept[..., :longest] = spoken[..., :longest]
    filled[kept] = symbols[spoken]
    n = len(symbols)
    turns = symbols.shape[1] if symbols.ndim == 3 else 1
    return Messages(filled.reshape(n, -1), kept.reshape(n, -1), vocab_size, turns, eos, symbols.shape[1:])


def read_symbols(messages: Any) -> tuple[np.ndarray, np.ndarray, int | None]:
    """Symbols `[n, L]` or `[n, turns, L]`, which of them are no padding, and the width of one-hots."""
    if _differ_in_length(messages):
        lengths = np.array([len(message) for message in messages])
        parts = as_array([part for message in messages for part in message], "messages")
        given = np.arange(lengths.max()) < lengths[:, None]
        padded = np.zeros((*given.shape, *parts.shape[1:]), dtype=parts.dtype)
        padded[given] = parts
        if parts.ndim > 1 and _are_one_hot(parts):
            symbols = padded.argmax(axis=-1)
            vocab_size = parts.shape[-1]
        else:
            symbols = _plain(padded)
            vocab_size = None
        return symbols, np.broadcast_to(given.T, symbols.T.shape).T, vocab_size

    array = as_array(messages, "messages")
    if array.ndim == 2 and array.dtype.kind == "f" and _are_one_hot(array):  # EGG's one-symbol games
        array = array[:, None, :]
    if array.ndim in (3, 4):
        # A mask that was multiplied into one-hots leaves rows of zeros after each message's end.
        spoken = np.logical_and.accumulate(array.any(axis=-1), axis=-1)
        is_masked = array.dtype.kind == "f" and spoken.any() and not array[~spoken].any()
        if (spoken.all() or is_masked) and _are_one_hot(array[spoken]):
            return array.argmax(axis=-1), spoken, array.shape[-1]
    symbols = _plain(array[:, None] if array.ndim == 1 else array)
    return symbols, np.ones(symbols.shape, dtype=bool), None


def continuous_vectors(messages: Any) -> np.ndarray | None:
    """`[n, D]` if the messages are real vectors. None if they are symbols, one-hots or relaxed one-hots."""
    if isinstance(messages, Messages) or _differ_in_length(messages):
        return None
    array = as_array(messages, "messages")
    if array.dtype.kind != "f" or (array == array.round()).all():
        return None
    if array.ndim > 1 and _are_one_hot(array[array.any(axis=-1)] if array.ndim > 2 else array):
        return None
    return array.reshape(len(array), -1)


def _differ_in_length(messages: Any) -> bool:
    return isinstance(messages, list | tuple) and len({len(one) for one in messages if hasattr(one, "__len__")}) > 1


def _are_one_hot(array: np.ndarray) -> bool:
    """Or relaxed: the last axis holds distributions, give or take what half precision rounds away."""
    return array.shape[-1] > 1 and array.min() >= -1e-4 and np.allclose(array.sum(-1, dtype=float), 1, atol=1e-2)


def _plain(array: np.ndarray) -> np.ndarray:
    if array.ndim > 3:
        raise InputError(
            f"messages must be symbols [n, L], dialogues [n, turns, L], or either as one-hots; "
            f"these have the shape {list(array.shape)}, and are not one-hot"
        )
    way_out = "if they are logits, give their argmax; if they are continuous, topsim takes message_distance='euclidean'"
    return whole(array, "messages", way_out)
