"""Tree reconstruction error (Andreas, 2019), as the internal-consistency paper uses it (Appendix A.5).

A message is a one-hot matrix, positions by symbols. Each attribute value is a leaf with a learned matrix of that
shape, and two children compose as `left @ x + right @ y + bias`. That is linear, so a right-branching tree unrolls:

    (x0 (x1 x2))  =  left @ x0  +  right @ left @ x1  +  right @ right @ x2  +  bias + right @ bias

Each term depends only on a leaf and its place in the tree. It is computed once, for all the items that hold it.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.errors import InputError
from egg_icc.metrics.inputs import Messages, as_language, categories, codes, undefined

LEARNING_RATE = 0.01
MAX_NUMBERS = 100_000_000


def tre(
    attributes: Any,
    messages: Any,
    eos: int | None = None,
    *,
    steps: int = 1000,
    max_items: int | None = 2000,
    seed: int = 0,
) -> float:
    """The mean L1 error per item of the best composition that RMSProp finds in `steps` steps. Lower is better.

    An item's leaves are its attribute values, in column order. A 0/1 attribute is a leaf only where it is 1, so
    items may have any number of leaves. With few items the figure says little; `tre_score` is the calibrated form.
    """
    if steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}")
    meanings, said = as_language(attributes, messages, eos, max_items, seed)
    if not said.lengths.any():
        return undefined("tre", "all messages are empty")
    with torch.inference_mode(False), torch.enable_grad():
        error = fit(leaves(categories(meanings)), one_hot(said), steps, torch.Generator().manual_seed(seed))
    return error if np.isfinite(error) else undefined("tre", "the fit diverged, as it can with very deep trees")


def leaves(attributes: np.ndarray) -> list[np.ndarray]:
    """Each item's leaves, numbered from 0. An item with none gets a leaf that stands for "nothing"."""
    values = codes(attributes)
    sizes = values.max(axis=0) + 1
    present = (attributes != 0) | ~np.isin(attributes, (0, 1)).all(axis=0)
    present = np.column_stack([present, ~present.any(axis=1)])
    labels = np.column_stack([values + sizes.cumsum() - sizes, np.full(len(values), sizes.sum())])
    return np.split(np.unique(labels[present], return_inverse=True)[1], present.sum(axis=1).cumsum()[:-1])


def one_hot(said: Messages) -> Tensor:
    """Float `[n, L, V]` over the symbols in use. Positions after a message's end are zero."""
    spoken = said.spoken()
    vocabulary, symbols = np.unique(said.symbols[spoken], return_inverse=True)
    _check_size(spoken.size * len(vocabulary))
    targets = np.zeros((*spoken.shape, len(vocabulary)), dtype=np.float32)
    targets[(*spoken.nonzero(), symbols)] = 1
    return torch.from_numpy(targets)


def initial_maps(length: int, generator: torch.Generator) -> list[Tensor]:
    """The left and right maps and their biases, drawn as `nn.Linear` draws them."""
    shapes = [(length, length), (length, length), (length, 1), (length, 1)]
    return [(2 * torch.rand(shape, generator=generator) - 1) / length**0.5 for shape in shapes]


def fit(trees: list[np.ndarray], targets: Tensor, steps: int, generator: torch.Generator) -> float:
    """The mean error at the last step. Autograd handles the small maps, and the other gradients are written out."""
    n, length, vocab_size = targets.shape
    sizes = np.array([len(tree) for tree in trees])
    item_of, leaf_of = np.repeat(np.arange(n), sizes), np.concatenate(trees)
    place_of = np.concatenate([[*range(0, 2 * size - 2, 2), 2 * size - 1] for size in sizes])
    (term_leaf, term_place), term_of = np.unique([leaf_of, place_of], axis=1, return_inverse=True)
    _check_size(len(term_leaf) * length * max(length, vocab_size))

    # Entry (i, j) of a term's map adds position j of its leaf into position i of the term. As one sparse product,
    # this is three times as fast as a batch of small dense ones.
    term, i, j = np.indices((len(term_leaf), length, length)).reshape(3, -1)
    leaves_to_terms = _Sparse(term * length + i, term_leaf[term] * length + j)
    terms_to_items = _Sparse(item_of, term_of.reshape(-1))
    terms_to_leaves, items_to_terms = leaves_to_terms.transposed(), terms_to_items.transposed()
    term_leaf, term_place, depth = map(torch.from_numpy, (term_leaf, term_place, sizes - 1))

    table = targets.new_zeros(leaf_of.max() + 1, length, vocab_size)
    maps = [start.to(targets.dtype).requires_grad_() for start in initial_maps(length, generator)]
    optimizer = torch.optim.RMSprop([table, *maps], lr=LEARNING_RATE)
    for _ in range(steps):
        optimizer.zero_grad()
        by_place, by_depth = _unrolled(*maps, n_levels=sizes.max())
        term_maps, biases = by_place.index_select(0, term_place), by_depth.index_select(0, depth)
        with torch.no_grad():
            terms = leaves_to_terms.times(table.view(-1, vocab_size), term_maps)
            composed = terms_to_items.times(terms.view(len(term_leaf), -1)).view_as(targets)
            errors = composed.add_(biases).sub_(targets)
            slopes = errors.sign()
            term_slopes = items_to_terms.times(slopes.view(n, -1)).view(-1, length, vocab_size)
            table.grad = terms_to_leaves.times(term_slopes.view(-1, vocab_size), term_maps).view_as(table)
            map_slopes = term_slopes @ table.index_select(0, term_leaf).mT
        torch.autograd.backward([term_maps, biases], [map_slopes, slopes.sum(2, keepdim=True)])
        optimizer.step()
    return errors.abs().sum().item() / n


def _unrolled(left: Tensor, right: Tensor, left_bias: Tensor, right_bias: Tensor, *, n_levels: int) -> list[Tensor]:
    """The map for each place (2d: a left child at depth d; 2d + 1: a last leaf), and the bias of each depth of tree."""
    powers = torch.eye(len(left), dtype=left.dtype)[None]
    while len(powers) < n_levels:
        powers, right = torch.cat([powers, powers @ right]), right @ right
    powers = powers[:n_levels]
    biases = powers @ (left_bias + right_bias)
    return [torch.stack([powers @ left, powers], dim=1).flatten(0, 1), F.pad(biases, (0, 0, 0, 0, 1, 0)).cumsum(0)]


class _Sparse:
    """A sparse matrix whose entries stay in the same places while their values change."""

    def __init__(self, rows: np.ndarray, columns: np.ndarray) -> None:
        self._places = rows, columns
        order, counts = np.argsort(rows, kind="stable"), np.bincount(rows)
        self._order, self._columns, self._starts = map(torch.tensor, (order, columns[order], counts.cumsum() - counts))

    def transposed(self) -> "_Sparse":
        return _Sparse(*reversed(self._places))

    def times(self, dense: Tensor, values: Tensor | None = None) -> Tensor:
        """The product with a dense matrix. Without `values`, every entry is 1."""
        weights = None if values is None else values.detach().view(-1).index_select(0, self._order)
        return F.embedding_bag(self._columns, dense, self._starts, mode="sum", per_sample_weights=weights)


def _check_size(numbers: int) -> None:
    if numbers > MAX_NUMBERS:
        raise InputError(f"tre needs a table of {numbers:,} numbers, and the limit is {MAX_NUMBERS:,}; lower max_items")
