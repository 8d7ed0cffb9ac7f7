"""Held-out combinations: pairs of attribute values that no training item has."""

import dataclasses

import numpy as np
import torch
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.errors import InputError

MAX_VALUES = 5000
"""Features that are 0 or 1. Every pair of them is counted."""


def _values(vectors: Tensor) -> Tensor:
    """Which features are values of an attribute, and not quantities."""
    is_value = ((vectors == 0) | (vectors == 1)).all(0)
    if (count := int(is_value.sum())) > MAX_VALUES:
        raise InputError(f"--split combinations takes at most {MAX_VALUES:,} attribute values, not {count:,}")
    return is_value


class HeldOutPairs:
    """The pairs of values that some `held_out` item has, and no item of the `pool`."""

    def __init__(self, pool: Tensor, held_out: Tensor) -> None:
        self.columns = _values(torch.cat([pool, held_out]))
        seen, tested = (items[:, self.columns].T @ items[:, self.columns] > 0 for items in (pool, held_out))
        self.pairs = (tested & ~seen).fill_diagonal_(False).float()

    def are_in(self, items: Tensor) -> Tensor:
        """Bool `[n]`: which items have such a pair."""
        values = items[:, self.columns]
        return ((values @ self.pairs) * values).any(1)


def with_held_out_pairs(items: Items, sizes: dict[str, int], least: int, seed: int) -> Items:
    """Give the items a split. Pairs are drawn at random, and all items that have one leave training together.

    A part gets as near to its size as whole pairs allow, and at least `least` items. Every value stays in training.
    """
    has = items.vectors[:, _values(items.vectors)].numpy().astype(bool, order="F")
    parts, in_training = np.full(len(has), "train", dtype="U5"), has.sum(0)
    counts = torch.from_numpy(has).float()
    pairs = np.random.default_rng(seed).permutation((counts.T @ counts).triu(1).nonzero().numpy())
    training = np.ones(len(has), dtype=bool)
    for part, size in reversed(sizes.items()):
        drawn, enough = 0, max(size // 2, least, 1)
        for goal, may_exceed in ((size, False), (enough, True)):
            for first, second in pairs:
                if drawn >= goal:
                    break
                rows = (has[:, first] & has[:, second] & training).nonzero()[0]
                if not len(rows) or (drawn + len(rows) > size and not may_exceed):
                    continue
                if ((left := in_training - has[rows].sum(0)) > 0)[in_training > 0].all():
                    parts[rows], training[rows] = part, False
                    in_training, drawn = left, drawn + len(rows)
        if drawn < max(least, 1):
            raise InputError(
                f"--split combinations found only {drawn} {part} items. It needs two or more attributes that are "
                "categories or 0/1, with values that several items share"
            )
    note = f"each of {(~training).sum():,} held-out items has a pair of values that no training item has"
    return dataclasses.replace(items, split=parts.tolist(), notes=[*items.notes, note])
