"""The objects of the concept game, as their values `[..., A]`. A concept has `FREE` where any value fits it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from egg_icc.data import Attribute
from egg_icc.data.readers.items import read_raw_items
from egg_icc.data.readers.text import listed
from egg_icc.errors import InputError
from egg_icc.games.concept.config import MOST_ATTRIBUTES, ConceptConfig

FREE = -1
ANY = "(any)"
"""The name of `FREE`. Among a run's items, it is each attribute's first value."""
MOST_ROWS = 10_000
MOST_VALUES = 1000
_CONCEPTS_AT_ONCE = 512


def n_fixed(concepts: np.ndarray) -> np.ndarray:
    return (concepts != FREE).sum(-1)


def at_random(among: np.ndarray, counts: np.ndarray | int, rng: np.random.Generator) -> np.ndarray:
    """Bool, like `among`: `counts` of the true places along its last axis."""
    keys = rng.random(among.shape, dtype=np.float32) + ~among
    return keys.argsort(-1).argsort(-1) < counts


class GeneratedObjects:
    """Every combination of values. They are drawn, and never listed."""

    def __init__(self, n_attributes: int, n_values: int) -> None:
        self.widths = [n_values] * n_attributes
        self.count = n_values**n_attributes

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.widths[0], size=(n, len(self.widths)))

    def are_exact(self, concepts: np.ndarray) -> np.ndarray:
        """Bool `[n]`: whether a concept is all that its objects have in common."""
        return np.ones(len(concepts), dtype=bool)

    def sharing(self, concepts: np.ndarray, n_shared: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        """`[n, size, A]`: for each concept, objects that have exactly `n_shared` of its fixed values."""
        n_values = self.widths[0]
        fixed = concepts[:, None].repeat(size, 1)
        is_shared = at_random(fixed != FREE, n_shared[:, None, None], rng)
        another_value = (fixed + rng.integers(1, n_values, size=fixed.shape)) % n_values
        any_value = rng.integers(n_values, size=fixed.shape)
        return np.select([is_shared, fixed != FREE], [fixed, another_value], any_value)


class TableObjects:
    """The distinct `rows` of a table. Its methods are those of `GeneratedObjects`."""

    def __init__(self, rows: Tensor) -> None:
        self.rows = rows
        self.widths: list[int] = (rows.amax(0) + 1).tolist()
        self.count = len(rows)

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.rows.numpy()[rng.integers(self.count, size=n)]

    def are_exact(self, concepts: np.ndarray) -> np.ndarray:
        """If all red objects are round, "red" is not: as a test concept, it would be "red and round" over again."""
        exact = []
        features = self._one_hot(self.rows)
        for some, shared in self._shared_values(concepts):
            fit = (shared == torch.from_numpy(n_fixed(concepts[some]))[:, None]).float()
            n_common = (fit @ features == fit.sum(1, keepdim=True)).sum(1)
            exact.append(n_common.numpy() == n_fixed(concepts[some]))
        return np.concatenate(exact)

    def sharing(self, concepts: np.ndarray, n_shared: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        """Where the table has no distractor that shares so many values, it gives those that come closest."""
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        drawn = []
        for some, shared in self._shared_values(concepts):
            wanted = torch.from_numpy(n_shared[some])[:, None]
            level = torch.from_numpy(n_fixed(concepts[some]))[:, None]
            is_wrong_side = (shared == level) != (wanted == level)
            if is_wrong_side.all(1).any():
                raise InputError("a concept needs an object of the table that fits it, and one that does not")
            miss = (shared - wanted).abs_().masked_fill_(is_wrong_side, torch.inf)
            is_closest = miss == miss.amin(1, keepdim=True)
            drawn.append(torch.multinomial(is_closest.float(), size, replacement=True, generator=generator))
        return self.rows[torch.cat(drawn)].numpy()

    def _shared_values(self, concepts: np.ndarray) -> Iterator[tuple[slice, Tensor]]:
        """Some of the concepts at a time, with `[some, rows]`: how many of its fixed values each row has."""
        features = self._one_hot(self.rows)
        for start in range(0, len(concepts), _CONCEPTS_AT_ONCE):
            some = slice(start, start + _CONCEPTS_AT_ONCE)
            yield some, self._one_hot(torch.from_numpy(concepts[some])) @ features.T

    def _one_hot(self, values: Tensor) -> Tensor:
        blocks = [column[:, None] == torch.arange(width) for column, width in zip(values.T, self.widths, strict=True)]
        return torch.cat(blocks, 1).float()


AnyObjects = GeneratedObjects | TableObjects


def load_objects(config: ConceptConfig) -> tuple[AnyObjects, dict[str, list[str]], list[str]]:
    """The objects, the names of each attribute's values, and notes on how a table was read."""
    if config.source_kind == "shapes":
        _check_limit("these settings give", config.n_attributes * config.n_values, MOST_VALUES, "values")
        names = {f"a{index}": [*map(str, range(config.n_values))] for index in range(config.n_attributes)}
        return GeneratedObjects(config.n_attributes, config.n_values), names, []

    if Path(config.dataset).expanduser().is_dir():
        raise InputError(f"{config.dataset} is a folder; the concept game takes a table of categories")
    items = read_raw_items(config.dataset, columns=config.columns, encoding=config.encoding).items
    _check_limit(f"{config.dataset} has", len(items.schema), MOST_ATTRIBUTES, "attributes")
    _check_limit(f"{config.dataset} has", len(items.features), MOST_VALUES, "values")
    if items.quantities():
        first = items.quantities()[0]
        raise InputError(
            f"a concept fixes categories, but {config.dataset} has numbers in {listed(items.quantities())}; "
            f"give --columns category={first} or ignore={first}"
        )
    values = items.attribute_values()
    varies = (values != values[0]).any(0)
    if varies.sum() < 2:
        raise InputError(f"concepts need two or more columns whose values vary, and {config.dataset} has fewer")
    rows = values[:, varies].unique(dim=0)
    _check_limit(f"{config.dataset} has", len(rows), MOST_ROWS, "distinct objects")
    names = {one.name: _value_names(one) for one, is_kept in zip(items.schema, varies, strict=True) if is_kept}
    if any(ANY in values for values in names.values()):
        raise InputError(f"{config.dataset} has the value {ANY}, which stands for a free attribute; rename it")
    notes = [*items.notes, f"in all, {len(rows):,} distinct objects, which vary in {listed([*names])}"]
    if items.split:
        notes.append("its own split is not followed, as concepts are held out and objects are not")
    return TableObjects(rows), names, notes


def _value_names(attribute: Attribute) -> list[str]:
    return [*attribute.values] if attribute.kind == "category" else ["no", "yes"]


def _check_limit(subject: str, count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"{subject} {count:,} {what}, and the concept game takes at most {most:,}")
