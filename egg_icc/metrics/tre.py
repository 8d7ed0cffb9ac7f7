"""Tree reconstruction error (Andreas, 2019), as the internal-consistency paper uses it (Appendix A.5).

A message is a one-hot matrix, symbols by positions. Each attribute value is a leaf with a learned matrix of that
shape, and two children compose as `x @ left + y @ right + bias`. That is linear, so a right-branching tree unrolls:

    (x0 (x1 x2))  =  x0 @ left  +  x1 @ left @ right  +  x2 @ right @ right  +  (bias + bias @ right)

A term depends only on a leaf and its place in the tree, so it is computed once for all the items that hold it.
The gradients are written out, because autograd's bookkeeping would cost more than the arithmetic.
"""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from egg_icc.errors import InputError
from egg_icc.metrics.inputs import as_language, categories, codes, row_codes, undefined
from egg_icc.metrics.messages import Messages

MAX_NUMBERS = 100_000_000

_LEARNING_RATE, _DECAY, _EPSILON = 0.01, 0.99, 1e-8  # the last two are torch's defaults for RMSprop


def tre(
    attributes: Any,
    messages: Any,
    eos: int | None = None,
    *,
    steps: int = 1000,
    max_items: int | None = 2000,
    seed: int = 0,
    vocab_size: int | None = None,
) -> float:
    """The mean L1 error per item of the composition that RMSProp has found after `steps` steps. Lower is better.

    It takes the `attributes` `[n, A]` of n items, and their `messages` `[n, L]`.

    An item's leaves are its attribute values, in column order. A 0/1 attribute is a leaf only where it is 1, so
    items may have any number of leaves. The figure says little alone; `tre_score` is the calibrated form.

    Symbols that are never said add to the error. The vocabulary is `vocab_size`, or the width of one-hots, or else
    the numbers from 0 to the largest symbol.
    """
    if steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}")
    meanings, said = as_language(attributes, messages, eos, max_items, seed)
    if not said.lengths.any():
        return undefined("tre", "all messages are empty")
    values = categories(meanings)
    trees, targets = leaves(values), one_hot(said, vocab_size or said.vocab_size)
    distinct = np.unique(row_codes(np.column_stack([values, said.symbols])), return_index=True)[1]
    uses = np.bincount(np.concatenate([trees[row] for row in distinct]))
    if all(uses[trees[row]].min() == 1 for row in distinct):
        return undefined("tre", "every item has a value that no other repeats, so any messages would fit")
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        error = fit(trees, targets, steps, seed)
    return error if math.isfinite(error) else undefined("tre", "the fit diverged, as it can with very deep trees")


def leaves(attributes: np.ndarray) -> list[np.ndarray]:
    """Each item's leaves, numbered from 0. An item with none gets a leaf that stands for "nothing"."""
    values = codes(attributes)
    sizes = values.max(axis=0) + 1
    present = (attributes != 0) | ~np.isin(attributes, (0, 1)).all(axis=0)
    present = np.column_stack([present, ~present.any(axis=1)])
    labels = np.column_stack([values + sizes.cumsum() - sizes, np.full(len(values), sizes.sum())])
    return np.split(np.unique(labels[present], return_inverse=True)[1], present.sum(axis=1).cumsum()[:-1])


def one_hot(said: Messages, vocab_size: int | None = None) -> np.ndarray:
    """Float `[n, V, L]` over the symbols in use, then the others. Positions after a message's end are zero."""
    items, positions = said.spoken.nonzero()
    vocabulary, symbols = np.unique(said.symbols[items, positions], return_inverse=True)
    if vocab_size is not None and vocab_size < len(vocabulary):
        raise InputError(f"vocab_size is {vocab_size}, but the messages hold {len(vocabulary)} different symbols")
    n_rows = vocab_size or int(vocabulary.max()) + 1 - min(int(vocabulary.min()), 0)
    _check_size(said.symbols.size * n_rows)
    targets = np.zeros((len(said), n_rows, said.symbols.shape[1]), dtype=np.float32)
    targets[items, symbols, positions] = 1
    return targets


def initial_composition(length: int, seed: int) -> np.ndarray:
    """`[2, L + 1, L]`: the left and the right map, each above its bias, drawn as `nn.Linear` draws them."""
    return np.random.default_rng(seed).uniform(-1, 1, (2, length + 1, length)) / length**0.5


def fit(trees: list[np.ndarray], targets: np.ndarray, steps: int, seed: int) -> float:
    """The mean error per item at the last step."""
    forest = _Forest(trees, targets)
    composition = initial_composition(targets.shape[2], seed).astype(targets.dtype)
    table = np.zeros((forest.n_leaves, *targets.shape[1:]), dtype=targets.dtype)
    optimisers = _RMSProp(table), _RMSProp(composition)
    for _ in range(steps):
        maps, biases = _unroll(composition, forest.depth)
        errors = forest.compose(table, maps, biases)
        errors -= targets
        table_gradient, *unrolled_gradients = forest.gradients(torch.from_numpy(errors).sign().numpy(), maps)
        optimisers[0].step(table_gradient)
        optimisers[1].step(_composition_gradient(composition, maps, biases, *unrolled_gradients))
    return float(np.abs(errors).sum(dtype=np.float64) / len(trees))


def _unroll(composition: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """At each depth, the maps of a left child and of a last leaf `[D, 2, L, L]`, and the bias of a tree `[D, L]`."""
    (left, right), bias = composition[:, :-1], composition[:, -1].sum(axis=0)
    maps, biases = np.empty((depth, 2, *left.shape), left.dtype), np.zeros((depth, len(left)), left.dtype)
    maps[0] = left, np.eye(len(left))
    for level in range(1, depth):
        maps[level], biases[level] = maps[level - 1] @ right, biases[level - 1] @ right + bias
    return maps, biases


def _composition_gradient(
    composition: np.ndarray, maps: np.ndarray, biases: np.ndarray, map_slopes: np.ndarray, bias_slopes: np.ndarray
) -> np.ndarray:
    """`_unroll`, backwards."""
    right, gradient = composition[1, :-1], np.empty_like(composition)
    for level in range(len(maps) - 1, 0, -1):
        map_slopes[level - 1] += map_slopes[level] @ right.T
        bias_slopes[level - 1] += bias_slopes[level] @ right.T
    gradient[0, :-1] = map_slopes[0, 0]
    gradient[1, :-1] = _flat(maps[:-1]).T @ _flat(map_slopes[1:]) + biases[:-1].T @ bias_slopes[1:]
    gradient[:, -1] = bias_slopes[1:].sum(axis=0)
    return gradient


class _Forest:
    """Every item's tree as a sum of terms: first those of leaves, sorted by place, then one for each size of tree."""

    def __init__(self, trees: list[np.ndarray], targets: np.ndarray) -> None:
        sizes = np.array([len(tree) for tree in trees])
        place_of = np.concatenate([[*range(0, 2 * size - 2, 2), 2 * size - 1] for size in sizes])
        (places, self._leaves), term_of = np.unique([place_of, np.concatenate(trees)], axis=1, return_inverse=True)
        self._last_levels, bias_of = np.unique(sizes - 1, return_inverse=True)
        self.n_leaves, self.depth, n_terms = self._leaves.max() + 1, sizes.max(), len(places)
        _check_size((n_terms + 2 * self.depth) * targets.shape[2] * max(targets.shape[1:]))

        runs = zip(*np.unique(places, return_index=True, return_counts=True), strict=True)
        self._places = [(divmod(place, 2), slice(start, start + count)) for place, start, count in runs]
        items = np.concatenate([np.repeat(np.arange(len(trees)), sizes), np.arange(len(trees))])
        terms = np.concatenate([term_of.reshape(-1), n_terms + bias_of])
        self._sum_by_item, self._sum_by_term = _Sums(terms, items), _Sums(items, terms)
        # Where each leaf has one place, as in SHAPES, terms and leaves match one to one and nothing is copied.
        self._sum_by_leaf = _Sums(np.arange(n_terms), self._leaves)
        self._one_to_one = np.array_equal(self._leaves, np.arange(n_terms))
        self._terms = np.empty((n_terms + len(self._last_levels), *targets.shape[1:]), dtype=targets.dtype)

    def compose(self, table: np.ndarray, maps: np.ndarray, biases: np.ndarray) -> np.ndarray:
        """`[n, V, L]`: each item's composed message."""
        self._inputs = table if self._one_to_one else table[self._leaves]
        for place, run in self._places:
            np.matmul(_flat(self._inputs[run]), maps[place], out=_flat(self._terms[run]))
        self._terms[len(self._leaves) :] = biases[self._last_levels, None]
        return self._sum_by_item(self._terms)

    def gradients(self, slopes: np.ndarray, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`compose`, backwards: the gradients of its three arguments."""
        term_slopes, input_slopes = self._sum_by_term(slopes), self._terms[: len(self._leaves)]
        map_slopes, bias_slopes = np.zeros_like(maps), np.zeros_like(maps[:, 0, 0])
        for place, run in self._places:
            map_slopes[place] = _flat(self._inputs[run]).T @ _flat(term_slopes[run])
            np.matmul(_flat(term_slopes[run]), maps[place].T, out=_flat(input_slopes[run]))
        bias_slopes[self._last_levels] = term_slopes[len(self._leaves) :].sum(axis=1)
        return input_slopes if self._one_to_one else self._sum_by_leaf(input_slopes), map_slopes, bias_slopes


class _Sums:
    """Adds row `sources[i]` of an array into row `groups[i]` of the result."""

    def __init__(self, sources: np.ndarray, groups: np.ndarray) -> None:
        counts = np.bincount(groups)
        self._sources = torch.from_numpy(sources[np.argsort(groups, kind="stable")])
        self._starts = torch.from_numpy(counts.cumsum() - counts)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        sums = F.embedding_bag(self._sources, torch.from_numpy(rows).flatten(1), self._starts, mode="sum")
        return sums.numpy().reshape(-1, *rows.shape[1:])


class _RMSProp:
    """The update of `torch.optim.RMSprop`, in blocks that stay in the processor's cache and with no new arrays."""

    _BLOCK = 2**16

    def __init__(self, values: np.ndarray) -> None:
        self._values = torch.from_numpy(values).view(-1).split(self._BLOCK)
        self._squares = [torch.zeros_like(block) for block in self._values]
        scratch = torch.empty_like(self._values[0])
        self._roots = [scratch[: len(block)] for block in self._values]

    def step(self, gradient: np.ndarray) -> None:
        slopes = torch.from_numpy(gradient).view(-1).split(self._BLOCK)
        for values, square, root, slope in zip(self._values, self._squares, self._roots, slopes, strict=True):
            square.mul_(_DECAY).addcmul_(slope, slope, value=1 - _DECAY)
            values.addcdiv_(slope, torch.sqrt(square, out=root).add_(_EPSILON), value=-_LEARNING_RATE)


def _flat(matrices: np.ndarray) -> np.ndarray:
    return matrices.reshape(-1, matrices.shape[-1])


def _check_size(numbers: int) -> None:
    if numbers > MAX_NUMBERS:
        raise InputError(
            f"tre needs a table of {numbers:,} numbers, and the limit is {MAX_NUMBERS:,}; "
            "use fewer items, or number the symbols from 0 without gaps"
        )
