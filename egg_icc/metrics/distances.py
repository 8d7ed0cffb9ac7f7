"""Distances between all pairs of rows, without a Python call per pair."""

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist, cpdist

from egg_icc.metrics.messages import Messages


def mismatches(rows: np.ndarray) -> np.ndarray:
    """`[n, n]`: in how many columns two rows differ."""
    if rows.dtype.kind in "iu":  # narrow integers compare several times as fast
        rows = rows.astype(np.result_type(np.min_scalar_type(rows.min()), np.min_scalar_type(rows.max())))
    counts = np.zeros((len(rows), len(rows)), dtype=np.min_scalar_type(rows.shape[1]))
    for column in np.ascontiguousarray(rows.T):
        counts += (column[:, None] != column).view(np.uint8)
    return counts


def edits(first: Messages, second: Messages, paired: bool = False) -> np.ndarray:
    """The fewest insertions, deletions and substitutions that turn one message into another.

    `[n, m]` for all pairs, or if `paired`, `[n]` for the messages in the same row.
    """
    # rapidfuzz is fastest on strings of one-byte characters, so symbols are renumbered from 0.
    alphabet = np.union1d(first.symbols, second.symbols)

    def strings(messages: Messages) -> list[str]:
        # A symbol in another turn of a dialogue is another symbol, so that it matters where a turn ends.
        turn = np.arange(messages.turns).repeat(messages.symbols.shape[1] // messages.turns)
        renumbered = Messages(np.searchsorted(alphabet, messages.symbols) + len(alphabet) * turn, messages.spoken)
        return ["".join(map(chr, message)) for message in renumbered.lists()]

    width = max(first.symbols.shape[1], second.symbols.shape[1])
    compare = cpdist if paired else cdist
    return compare(strings(first), strings(second), scorer=Levenshtein.distance, dtype=np.min_scalar_type(width).type)
