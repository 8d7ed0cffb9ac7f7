"""An attribute of items: what its user called it, and how its values become features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple
from unicodedata import normalize

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

_SHOWN_VALUES = 6
_SHIFTED_SIZE = 8
"""A feature that was shifted is only as exact as a float32 of this size, however near to 0 it ended up."""


@dataclass(frozen=True)
class Attribute:
    """A `category` has a one-hot feature for each of its `values`. A `flag` is one feature, 0 or 1.

    A `number` is one feature, `(number - offset) / divisor`. The name and the values are as they were typed.

    >>> price = Attribute("Price (EUR)", "number", divisor=100)
    >>> price.features, price.decode(price.encode([791])).tolist()
    (['Price (EUR)/100'], [791.0])
    """

    name: str
    kind: Literal["category", "flag", "number"]
    values: tuple[str, ...] = ()
    offset: float = 0.0
    divisor: float = 1.0
    member_of: tuple[str, str] | None = None
    """For a flag that says whether a set holds a word: the set's name, and that word."""

    @property
    def width(self) -> int:
        """The number of its features."""
        return len(self.values) if self.kind == "category" else 1

    @property
    def features(self) -> list[str]:
        """A label for each feature, for people to read."""
        if self.kind == "category":
            return [f"{self.name}={value}" for value in self.values]
        label = self.name
        if self.offset:
            sign = "-" if self.offset > 0 else "+"
            label = f"({label} {sign} {abs(self.offset):.15g})"
        return [label if self.divisor == 1 else f"{label}/{self.divisor:g}"]

    @property
    def summary(self) -> str:
        """What it is, for the notes on how a source was read."""
        if self.kind == "category":
            more = f" and {self.width - _SHOWN_VALUES} more" if self.width > _SHOWN_VALUES else ""
            return f"{self.width} categories ({', '.join(self.values[:_SHOWN_VALUES])}{more})"
        if self.kind == "flag":
            return "0/1, one feature"
        return "a number" if self.divisor == 1 else f"a number, divided by {self.divisor:g}"

    def encode(self, numbers: ArrayLike) -> np.ndarray:
        """The float32 features of these numbers. One that is too large becomes infinite."""
        with np.errstate(over="ignore"):
            return ((np.asarray(numbers, dtype=np.float64) - self.offset) / self.divisor).astype(np.float32)

    def decode(self, features: ArrayLike) -> np.ndarray:
        """The numbers behind these features, rounded to the six or seven digits that a float32 keeps."""
        features = np.asarray(features, dtype=np.float32)
        numbers = features.astype(np.float64) * self.divisor + self.offset
        size = np.maximum(np.abs(features), np.float32(_SHIFTED_SIZE if self.offset else 0))
        decimals = np.floor(-np.log10(np.spacing(size).astype(np.float64)) - np.log10(self.divisor))
        # Powers of ten are exact only above 1, so multiply or divide by one of those.
        up = 10.0 ** decimals.clip(0, 300)
        down = 10.0 ** (-decimals).clip(0, 300)
        return np.round(numbers * up / down) * down / up + 0.0  # adding 0 turns -0 into 0

    def show(self, number: float) -> str:
        """A decoded number as people write it: `791`, and not `791.0`."""
        return f"{number:.15g}"

    def is_like(self, other: "Attribute") -> bool:
        """Whether they have the same name and values, whatever their letter case and their scales."""
        return _spelling(self) == _spelling(other)


class Encoded(NamedTuple):
    """One attribute of n items."""

    attribute: Attribute
    values: np.ndarray
    """For each item: the index of its category, 0 or 1, or its number as typed."""


def as_vectors(columns: Sequence[Encoded]) -> Tensor:
    """Float `[n, F]`: the features of these attributes, side by side."""
    widths = [attribute.width for attribute, _ in columns]
    vectors = torch.zeros(len(columns[0].values), sum(widths))
    for block, (attribute, values) in zip(vectors.split(widths, dim=1), columns, strict=True):
        if attribute.kind == "category":
            block.scatter_(1, torch.from_numpy(values)[:, None], 1.0)
        else:
            block[:, 0] = torch.from_numpy(attribute.encode(values))
    return vectors


def _spelling(attribute: Attribute) -> list[str]:
    texts = (normalize("NFKC", text).casefold() for text in (attribute.name, *attribute.values))
    return [re.sub(r"[\s_\-]+", "_", text).strip("#.") for text in texts]
