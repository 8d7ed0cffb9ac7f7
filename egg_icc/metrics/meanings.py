"""Items as sets of meanings. A meaning is one value of one attribute, such as colour=red."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from egg_icc.errors import InputError

FEATURE_SHARE = 1 / 3
"""If the 0/1 attributes are 1 less often than this, they are features that an item has or lacks."""


@dataclass(frozen=True, eq=False)
class Meanings:
    """The meanings that some items have, in the order of their attributes and values. Lacking a feature is none."""

    attribute: np.ndarray
    value: np.ndarray
    is_feature: np.ndarray
    """Bool `[A]`. Every other attribute is a category."""

    @classmethod
    def of(cls, values: np.ndarray, categories: np.ndarray | None = None) -> "Meanings":
        """From whole numbers `[n, A]`. `categories`, bool `[A]`, are known not to be features.

        >>> Meanings.of(np.array([[0, 5], [0, 7], [1, 7], [0, 7]])).value.tolist()
        [1, 5, 7]
        """
        lowest = values.min(axis=0)
        highest = values.max(axis=0)
        is_feature = (lowest == 0) & (highest <= 1) & (True if categories is None else ~categories)
        shares = values.mean(axis=0)[is_feature & (highest == 1)]
        is_feature &= shares.size > 0 and shares.mean() < FEATURE_SHARE
        levels = [
            np.arange(1, highest[a] + 1) if is_feature[a] else np.unique(values[:, a]) for a in range(len(lowest))
        ]
        return cls(np.arange(len(levels)).repeat([*map(len, levels)]), np.concatenate(levels), is_feature)

    def __len__(self) -> int:
        return len(self.value)

    @property
    def sizes(self) -> np.ndarray:
        """`[A]`: how many values each attribute takes, with the lack of a feature."""
        return np.bincount(self.attribute, minlength=len(self.is_feature)) + self.is_feature

    def held_by(self, values: np.ndarray) -> sparse.csr_array:
        """0/1 `[n, M]`: the meanings of each item. A value that is none of them is left out."""
        if values.shape[1] != len(self.is_feature):
            raise InputError(f"these items have {values.shape[1]} attributes, and the others {len(self.is_feature)}")
        rows, columns = ((values != 0) | ~self.is_feature).nonzero()
        levels = np.unique(self.value)
        found = values[rows, columns]
        keys = self.attribute * len(levels) + levels.searchsorted(self.value)
        at = keys.searchsorted(columns * len(levels) + levels.searchsorted(found)).clip(max=len(self) - 1)
        known = (self.attribute[at] == columns) & (self.value[at] == found)
        return sparse.csr_array((np.ones(known.sum()), (rows[known], at[known])), shape=(len(values), len(self)))
