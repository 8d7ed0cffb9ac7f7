"""Rare values: values that training has in only two items (Auersperger and Pecina, 2022)."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.data.rounds import DistinctItems
from egg_icc.data.splits import Splits, split_items
from egg_icc.errors import InputError

_MOST_EXAMPLES = 2


def split_by_rare_values(items: Items, seed: int, least: int) -> Splits:
    """The values of one random item become rare, and the test is every item that has one, but for a few examples.

    The examples are that item and, for each of its values, one in which it is the only rare value. Validation items
    are drawn from the rest, and so have no rare value. Each part has `least` or more items.
    """
    if items.split:
        raise InputError("--split values draws its own test items; leave it out, or remove the file's split")
    categories = [block for attribute, block in items.blocks() if attribute.kind == "category"]
    if len(categories) < 2:
        raise InputError("--split values needs two or more attributes that are categories")
    values = torch.cat(categories, dim=1).numpy().astype(bool)
    order = np.random.default_rng(seed).permutation(len(items))
    has_rare = values[:, values[order[0]]]
    alone = has_rare & (has_rare.sum(1, keepdims=True) == 1)
    examples = [order[0], *(order[column[order].argmax()] for column in alone.T if column.any())]

    twins = DistinctItems(items.vectors).first_twin
    is_example = np.isin(twins, twins[examples])
    is_common = ~has_rare.any(1)
    is_test = ~is_common & ~is_example
    if min(is_test.sum(), is_common.sum() // 2) < max(least, 1):
        raise InputError(
            f"--split values leaves {is_test.sum():,} items to test, and {is_common.sum():,} without a rare value to "
            "train and validate on; it needs more items, or attributes with more values"
        )

    # The examples count as test items while the validation items are drawn, so that none of them is drawn.
    drawn = split_items(replace(items, split=np.where(is_common, "train", "test").tolist()), seed, least, together=True)
    parts = np.where(is_test, "test", "train")
    parts[drawn.rows[drawn.rows_of("val")]] = "val"
    note = (
        f"each of {is_test.sum():,} test items has a value that training has only in "
        f"{', '.join(repr(items.names[row]) for row in examples)}"
    )
    return split_items(replace(items, split=parts.tolist(), notes=[*items.notes, note]), seed)


def rare_features(training: Tensor) -> Tensor:
    """Bool `[F]`: the features that no more of these items have than `split_by_rare_values` leaves a rare value."""
    distinct = training[torch.from_numpy(DistinctItems(training).rows)]
    return distinct.count_nonzero(0) <= _MOST_EXAMPLES
