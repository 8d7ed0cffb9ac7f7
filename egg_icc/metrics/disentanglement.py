"""What posdis and bosdis share: does each part of a message speak of one attribute only?"""

from typing import Any

import numpy as np

from egg_icc.metrics.information import column_entropies, mutual_information
from egg_icc.metrics.inputs import as_language, categories

MAX_ITEMS = 20_000

_SHUFFLES = 5


def position_map(attributes: Any, messages: Any, eos: int | None = None) -> np.ndarray:
    """`[L, A]`: the share of each attribute's entropy that each position tells, from 0 to 1.

    With many values and symbols, chance alone gives a third or more. So what shuffled messages tell is taken off.
    """
    meanings, said = as_language(attributes, messages, eos, MAX_ITEMS)
    values = categories(meanings)
    rng = np.random.default_rng(0)
    chance = np.mean([mutual_information(rng.permutation(said.symbols), values) for _ in range(_SHUFFLES)], axis=0)
    room = column_entropies(values) - chance
    return ((mutual_information(said.symbols, values) - chance) / np.where(room > 1e-9, room, np.inf)).clip(0, 1)


def why_undefined(meanings: np.ndarray, parts: np.ndarray, if_constant: str) -> str | None:
    if meanings.shape[1] < 2:
        return "it compares attributes, and there is only one"
    return if_constant if (parts == parts[0]).all() else None


def information_gap(parts: np.ndarray, attributes: np.ndarray) -> float:
    """Over parts that vary, the mean lead of the best attribute over the second, as a share of the part's entropy."""
    parts = parts[:, (parts != parts[0]).any(axis=0)]
    information = np.sort(mutual_information(parts, attributes), axis=1)
    return float(np.mean((information[:, -1] - information[:, -2]) / column_entropies(parts)).clip(max=1))
