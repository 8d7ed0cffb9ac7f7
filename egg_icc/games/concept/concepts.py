"""The concepts of a run. They are its items, so its measures and its dictionary take them for the meanings."""

import math

import numpy as np
import torch
from torch import Tensor

from egg_icc.data import Attribute, Items
from egg_icc.data.attribute import Encoded, as_vectors
from egg_icc.data.splits import Splits
from egg_icc.errors import InputError
from egg_icc.games.concept.objects import ANY, FREE, AnyObjects, at_random

MOST_CONCEPTS = 20_000
_DRAWS_PER_CONCEPT = 20  # of equally likely concepts, this misses one in 500 million
_HELD_OUT_PER_VALIDATION = 4


def split_concepts(objects: AnyObjects, zero_shot: str, seed: int) -> tuple[np.ndarray, tuple[int, int, int]]:
    """The concepts `[n, A]` for training, validation and the test, and how many each has.

    One level of abstraction is held out whole. A quarter of it validates, and the rest tests.
    """
    rng = np.random.default_rng(seed)
    n_attributes = len(objects.widths)
    levels = {level: _of_level(objects, level, rng) for level in range(1, n_attributes + 1)}
    held_out = levels.pop(1 if zero_shot == "generic" else n_attributes)
    training = rng.permutation(np.concatenate([*levels.values()]))
    if min(len(training), len(held_out)) < _HELD_OUT_PER_VALIDATION:
        raise InputError(
            f"these {objects.count:,} objects have {len(held_out):,} {zero_shot} concepts to hold out and "
            f"{len(training):,} others to train on, but each needs {_HELD_OUT_PER_VALIDATION}; "
            "add objects that combine the values in more ways"
        )
    n_val = len(held_out) // _HELD_OUT_PER_VALIDATION
    return np.concatenate([training, held_out]), (len(training), n_val, len(held_out) - n_val)


def _of_level(objects: AnyObjects, level: int, rng: np.random.Generator) -> np.ndarray:
    """The concepts that fix `level` attributes, in random order. Of too many, it is a sample."""
    n_attributes = len(objects.widths)
    most = MOST_CONCEPTS // n_attributes
    possible = math.comb(n_attributes, level) * min(objects.count, max(objects.widths) ** level)
    examples = objects.sample(_DRAWS_PER_CONCEPT * min(possible, most), rng)
    is_fixed = at_random(np.ones(examples.shape, dtype=bool), level, rng)
    found = rng.permutation(np.unique(np.where(is_fixed, examples, FREE), axis=0))[:most]
    return found[objects.are_exact(found)]


def as_items(concepts: np.ndarray, value_names: dict[str, list[str]], notes: list[str]) -> Items:
    schema = tuple(Attribute(name, "category", (ANY, *values)) for name, values in value_names.items())
    codes = concepts - FREE
    names = [
        " ".join(f"{one.name}={one.values[code]}" for one, code in zip(schema, row, strict=True) if code)
        for row in codes.tolist()
    ]
    return Items(as_vectors([*map(Encoded, schema, codes.T)]), names, schema, notes=notes)


def as_concepts(items: Splits, vectors: Tensor) -> np.ndarray:
    """`[n, A]`, from the `vectors` of some of these items."""
    return torch.stack([block.argmax(1) for block in vectors.split(items.all.widths, 1)], 1).numpy() + FREE
