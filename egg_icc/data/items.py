"""The things that agents talk about."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc.data.attribute import Attribute

_NUMERIC_BINS = 10


@dataclass(frozen=True, eq=False)
class Items:
    """Items with their `vectors`, float `[n, F]`, their n `names`, and the `schema` that says what the features are."""

    vectors: Tensor
    names: list[str]
    schema: tuple[Attribute, ...]
    """The attributes, in the order of the columns of `vectors`."""
    split: list[str] | None = None
    """`train`, `val` or `test` for each item, where the source says."""
    notes: list[str] = field(default_factory=list)
    """How the source was read, for the user."""
    frequencies: Tensor | None = None
    """Double `[n]`: how often each item occurs, in any unit, where the source says."""
    pictures: Tensor | None = None
    """Bytes `[n, 3, S, S]`, where agents look at pixels. The `vectors` then only draw rounds and measure."""

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def inputs(self) -> Tensor:
        """What an agent gets of each item."""
        return self.vectors if self.pictures is None else self.pictures

    def take(self, rows: slice | np.ndarray) -> "Items":
        """Some of the items, in this order, and without their split."""
        return replace(
            self,
            vectors=self.vectors[rows],
            names=self.names[rows] if isinstance(rows, slice) else [self.names[row] for row in rows],
            split=None,
            frequencies=None if self.frequencies is None else self.frequencies[rows],
            pictures=None if self.pictures is None else self.pictures[rows],
        )

    @cached_property
    def features(self) -> list[str]:
        """A label for each of the F features."""
        return [feature for attribute in self.schema for feature in attribute.features]

    @cached_property
    def attributes(self) -> dict[str, int]:
        """Each attribute's name and its number of features."""
        return {attribute.name: attribute.width for attribute in self.schema}

    @property
    def widths(self) -> list[int]:
        return [attribute.width for attribute in self.schema]

    def quantities(self) -> list[str]:
        """The attributes that are numbers, and neither categories nor flags."""
        return [attribute.name for attribute in self.schema if attribute.kind == "number"]

    def blocks(self) -> list[tuple[Attribute, Tensor]]:
        """Each attribute with its features `[n, width]`."""
        return [*zip(self.schema, self.vectors.split(self.widths, dim=1), strict=True)]

    def attribute_values(self) -> Tensor:
        """Long `[n, A]`: the index of a one-hot value, 0/1 as it is, and a number's rank or, if many, its decile."""
        return torch.stack([value_codes(block) for _, block in self.blocks()], dim=1)

    def columns(self) -> dict[str, np.ndarray]:
        """Each attribute's n values as they were typed: text for a category, 0 or 1 for a flag, or numbers."""
        return {attribute.name: _as_typed(attribute, block) for attribute, block in self.blocks()}

    def describe(self, row: int) -> list[str]:
        """One item in its user's words, such as `["colour=red", "weight=450", "flies"]`."""
        words = []
        for attribute, block in self.blocks():
            if attribute.kind == "flag":
                words += [attribute.name] if block[row, 0] else []
                continue
            (value,) = _as_typed(attribute, block[row, None])
            words.append(f"{attribute.name}={attribute.show(value) if attribute.kind == 'number' else value}")
        return words

    def has_attributes_of(self, other: "Items") -> bool:
        """Whether each feature stands for the same in both, whatever its letter case and its scale."""
        return len(self.schema) == len(other.schema) and all(map(Attribute.is_like, self.schema, other.schema))

    def stored(self) -> dict[str, Any]:
        """As tensors and plain values, for a checkpoint. Features that are all 0 or 1 take a byte each."""
        compact = self.vectors.to(torch.uint8)
        return {
            "vectors": compact if torch.equal(compact.float(), self.vectors) else self.vectors,
            "names": self.names,
            "schema": [vars(attribute) for attribute in self.schema],
            "split": self.split,
            "notes": self.notes,
            "frequencies": self.frequencies,
            "pictures": self.pictures,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Items":
        schema = tuple(Attribute(**attribute) for attribute in stored["schema"])
        return cls(**{**stored, "vectors": stored["vectors"].float(), "schema": schema})


def _as_typed(attribute: Attribute, block: Tensor) -> np.ndarray:
    if attribute.kind == "category":
        return np.array(attribute.values, dtype=object)[block.argmax(dim=1).numpy()]
    features = block[:, 0].numpy()
    return features.astype(np.int64) if attribute.kind == "flag" else attribute.decode(features)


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
