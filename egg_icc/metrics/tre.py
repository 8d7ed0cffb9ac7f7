"""Tree reconstruction error (Andreas, 2019), as the internal-consistency paper uses it (Appendix A.5).

A message is a one-hot matrix, symbols by positions. Each attribute value is a leaf with a learned matrix of that
shape, and two children compose as `x @ left + y @ right + bias`. TRE is the least error of any such composition.

If every item has a value of every attribute, a leaf always stands at the same place in its tree. Its matrix can then
absorb the maps on its way to the root, so a plain sum of leaves does as well as any composition. That fit is convex.
"""

import math
from typing import Any

import numpy as np
from scipy import linalg, sparse

from egg_icc.errors import InputError
from egg_icc.metrics.inputs import as_language, categories, codes, row_codes, undefined
from egg_icc.metrics.least_deviations import TOLERANCE, least_deviations
from egg_icc.metrics.meanings import Meanings
from egg_icc.metrics.messages import Messages
from egg_icc.metrics.tree_descent import check_size, descend

MAX_ITEMS = 2000
CONSTANT_STEP_ITEMS = 100
"""The sample on which the summary and the callback run the authors' fit."""

_MAX_FREE_SHARE = 0.75


def tre(
    attributes: Any,
    messages: Any,
    eos: int | None = None,
    *,
    constant_step: bool = False,
    steps: int = 1000,
    max_items: int | None = MAX_ITEMS,
    seed: int = 0,
    vocab_size: int | None = None,
) -> float:
    """The least mean L1 error per item of a composition of attribute values: from 0 to the mean length of a message.

    It takes the `attributes` `[n, A]` of n items, and their `messages` `[n, L]`.
    Sparse 0/1 features make trees of different sizes, and those are also fitted by `steps` steps of gradient descent.

    With `constant_step`, it is the authors' procedure: the error after exactly `steps` steps of RMSProp at 0.01. That
    is another measure, so report it as `tre_constant_step`. Only there do symbols that are never said add to the error.
    The vocabulary is `vocab_size`, or the width of one-hots, or else the numbers from 0 to the largest symbol.

    >>> items = [[colour, shape] for colour in range(6) for shape in range(6)]
    >>> tre(items, [[shape, colour + 6] for colour, shape in items])
    0.0
    """
    name = tre_name(constant_step)
    if steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}")
    meanings, said = as_language(attributes, messages, eos, max_items, seed)
    if not said.lengths.any():
        return undefined(name, "all messages are empty")
    values = categories(meanings)
    trees = leaves(values)
    if _each_has_a_leaf_of_its_own(trees, np.column_stack([values, said.symbols])):
        return undefined(name, "every item has a value that no other repeats, so any messages would fit")
    if constant_step:
        error = descend(trees, one_hot(said, vocab_size or said.vocab_size), steps, seed, constant_step=True)
        return error if math.isfinite(error) else undefined(name, "the fit diverged, as it can with very deep trees")

    concepts = Meanings.of(values)
    design = _with_a_leaf_for_nothing(concepts.held_by(values))
    basis = _column_space(design)
    n_free = basis.shape[1]
    n_distinct = row_codes(np.column_stack([values, said.symbols])).max() + 1
    if n_free > _MAX_FREE_SHARE * n_distinct:
        too_few = f"{n_distinct:,} distinct items are too few for {n_free:,} free attribute values"
        return undefined(name, f"{too_few}, so almost any messages would fit")
    error = least_deviations(basis, _symbol_indicators(said)) / len(said)
    if concepts.is_feature.any() and error > TOLERANCE * said.lengths.mean():
        # A feature's place depends on which others its item has, so the maps matter, and the fit is not convex.
        trees = np.split(design.indices, design.indptr[1:-1])
        targets = one_hot(said, len(np.unique(said.symbols[said.spoken])))
        error = float(np.fmin(error, descend(trees, targets, steps, seed, constant_step=False)))
    return round(error, 4)  # further digits are those of the solver


def tre_name(constant_step: bool) -> str:
    """The key under which a value is reported. The two are never pooled."""
    return "tre_constant_step" if constant_step else "tre"


def leaves(attributes: np.ndarray) -> list[np.ndarray]:
    """Each item's leaves as the authors have them, numbered from 0. A 0/1 attribute is a leaf only where it is 1."""
    values = codes(attributes)
    sizes = values.max(axis=0) + 1
    present = (attributes != 0) | ~np.isin(attributes, (0, 1)).all(axis=0)
    present = np.column_stack([present, ~present.any(axis=1)])  # an item with none gets a leaf for "nothing"
    labels = np.column_stack([values + sizes.cumsum() - sizes, np.full(len(values), sizes.sum())])
    return np.split(np.unique(labels[present], return_inverse=True)[1], present.sum(axis=1).cumsum()[:-1])


def one_hot(said: Messages, vocab_size: int | None = None) -> np.ndarray:
    """Float `[n, V, L]` over the symbols in use, then the others. Positions after a message's end are zero."""
    items, positions = said.spoken.nonzero()
    vocabulary, symbols = np.unique(said.symbols[items, positions], return_inverse=True)
    if vocab_size is not None and vocab_size < len(vocabulary):
        raise InputError(f"vocab_size is {vocab_size}, but the messages hold {len(vocabulary)} different symbols")
    n_rows = vocab_size or int(vocabulary.max()) + 1 - min(int(vocabulary.min()), 0)
    check_size(said.symbols.size * n_rows)
    targets = np.zeros((len(said), n_rows, said.symbols.shape[1]), dtype=np.float32)
    targets[items, symbols, positions] = 1
    return targets


def _each_has_a_leaf_of_its_own(trees: list[np.ndarray], rounds: np.ndarray) -> bool:
    distinct = np.unique(row_codes(rounds), return_index=True)[1]
    uses = np.bincount(np.concatenate([trees[row] for row in distinct]))
    return all(uses[trees[row]].min() == 1 for row in distinct)


def _with_a_leaf_for_nothing(design: sparse.csr_array) -> sparse.csr_array:
    has_nothing = design.sum(axis=1) == 0
    return sparse.hstack([design, sparse.csr_array(has_nothing[:, None])], format="csr")


def _column_space(design: sparse.csr_array) -> np.ndarray:
    """An orthonormal basis `[n, R]` of all that sums of leaves can give at one position, for one symbol."""
    n_items, n_leaves = design.shape
    check_size(n_items * min(n_items, n_leaves))
    narrowest = design if n_leaves <= n_items else design @ design.T
    return linalg.orth(narrowest.toarray())


def _symbol_indicators(said: Messages) -> sparse.csr_array:
    """0/1 `[T, n]`: for each pair of a symbol and a position that occurs, the items whose message has it."""
    items, positions = said.spoken.nonzero()
    pairs = codes(said.symbols)[items, positions] * said.symbols.shape[1] + positions
    rows = np.unique(pairs, return_inverse=True)[1]
    check_size(int(rows.max() + 1) * len(said))
    return sparse.csr_array((np.ones(len(rows)), (rows, items)), shape=(rows.max() + 1, len(said)))
