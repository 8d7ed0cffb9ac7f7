"""SHAPES: generated items whose attributes are independent (section 4)."""

import numpy as np

from egg_icc.data.attribute import Attribute, Encoded, as_vectors
from egg_icc.data.items import Items
from egg_icc.errors import InputError


def shapes(n_items: int = 1300, n_attributes: int = 10, n_values: int = 50, seed: int = 0) -> Items:
    """Distinct random items, one-hot attribute by attribute: their `.vectors` are `[n, n_attributes * n_values]`.

    >>> shapes(20, n_attributes=3, n_values=5).vectors.shape
    torch.Size([20, 15])
    """
    if min(n_items, n_attributes) < 1 or n_values < 2:
        raise InputError("SHAPES needs at least one item, one attribute and two values")
    return as_items(distinct_values(n_items, n_attributes, n_values, np.random.default_rng(seed)), n_values)


def distinct_values(n_items: int, n_attributes: int, n_values: int, rng: np.random.Generator) -> np.ndarray:
    """`[n_items, n_attributes]`, with no two rows alike, in random order."""
    possible = n_values**n_attributes
    if n_items > possible:
        raise InputError(
            f"{n_items} distinct items were asked for, but {n_attributes} attributes of {n_values} values make at most "
            f"{possible}; ask for fewer items, or for more attributes or values"
        )
    if possible < 2**62:
        codes = rng.choice(possible, n_items, replace=False)
        return codes[:, None] // n_values ** np.arange(n_attributes, dtype=np.int64) % n_values
    while True:  # among this many, a repeat is all but impossible
        values = rng.integers(n_values, size=(n_items, n_attributes))
        if len(np.unique(values, axis=0)) == n_items:
            return values


def as_items(values: np.ndarray, n_values: int) -> Items:
    value_names = tuple(map(str, range(n_values)))
    schema = tuple(Attribute(f"a{index}", "category", value_names) for index in range(values.shape[1]))
    names = [" ".join(map(str, row)) for row in values.tolist()]
    return Items(as_vectors([*map(Encoded, schema, values.T)]), names, schema)
