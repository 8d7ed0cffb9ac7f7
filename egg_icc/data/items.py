"""The things that agents talk about."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

_NUMERIC_BINS = 10


@dataclass(frozen=True, eq=False)
class Items:
    """Items with their `vectors`, float `[n, F]`, their n `names`, and the names of their F `features`.

    An attribute is either one feature (0/1 or numeric), or a run of one-hot features with one per value.
    """

    vectors: Tensor
    """Float `[n, F]`."""
    names: list[str]
    features: list[str]
    attributes: dict[str, int]
    """Each attribute's name and its number of features, in the order of the columns of `vectors`."""
    split: list[str] | None = None
    """`train`, `val` or `test` for each item, where the source says."""
    notes: list[str] = field(default_factory=list)
    """How the source was read, for the user."""
    frequencies: Tensor | None = None
    """Double `[n]`: how often each item occurs, in any unit, where the source says."""

    def __len__(self) -> int:
        return len(self.vectors)

    def quantities(self) -> list[str]:
        """The attributes that are numbers, and neither categories nor 0/1."""
        blocks = self.vectors.split([*self.attributes.values()], dim=1)
        return [name for name, x in zip(self.attributes, blocks, strict=True) if not ((x == 0) | (x == 1)).all()]

    def attribute_values(self) -> Tensor:
        """Long `[n, A]`: the index of a one-hot value, 0/1 as it is, and a number's rank or, if many, its decile."""
        return torch.stack(
            [value_codes(block) for block in self.vectors.split([*self.attributes.values()], dim=1)], dim=1
        )


def attribute_columns(vectors: Tensor) -> list[Tensor]:
    """If `vectors` `[n, F]` are one-hot blocks, each block's value. Otherwise their columns."""
    if not ((vectors == 0) | (vectors == 1)).all():
        return [*vectors.T]
    counts = vectors.long().cumsum(1)
    ends = ((counts == counts[0]).all(0) & (counts[0] > 0)).nonzero().flatten().tolist()
    last = {int(counts[0, end]): end for end in ends}
    if list(last) != [*range(1, len(last) + 1)] or vectors.shape[1] - 1 not in last.values():
        return [*vectors.T]
    return [block.float().argmax(1) for block in vectors.tensor_split([end + 1 for end in last.values()][:-1], dim=1)]


def value_codes(block: Tensor) -> Tensor:
    """`attribute_values` for the features `[n, width]` of one attribute."""
    if block.shape[1] > 1:
        return block.argmax(dim=1)
    column = block[:, 0].contiguous()
    if ((column == 0) | (column == 1)).all():
        return column.long()
    levels = column.unique()
    if len(levels) > _NUMERIC_BINS:
        levels = column.quantile(torch.arange(1, _NUMERIC_BINS) / _NUMERIC_BINS)
    return torch.bucketize(column, levels)
