"""TRE's composition, fitted by gradient descent.

Two children compose as `x @ left + y @ right + bias`. That is linear, so a right-branching tree unrolls:

    (x0 (x1 x2))  =  x0 @ left  +  x1 @ left @ right  +  x2 @ right @ right  +  (bias + bias @ right)

A term depends only on a leaf and its place in the tree, so it is computed once for all the items that hold it.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.errors import InputError
from egg_icc.store.progress import with_progress

MAX_NUMBERS = 100_000_000

_LEARNING_RATE = 0.01


def check_size(numbers: int) -> None:
    if numbers > MAX_NUMBERS:
        raise InputError(
            f"tre needs a table of {numbers:,} numbers, and the limit is {MAX_NUMBERS:,}; "
            "use fewer items, or number the symbols from 0 without gaps"
        )


def initial_composition(length: int, seed: int) -> np.ndarray:
    """`[2, L + 1, L]`: the left and the right map, each above its bias, drawn as `nn.Linear` draws them."""
    return np.random.default_rng(seed).uniform(-1, 1, (2, length + 1, length)) / length**0.5


@torch.inference_mode(False)
@torch.enable_grad()
def descend(trees: list[np.ndarray], targets: np.ndarray, steps: int, seed: int, constant_step: bool) -> float:
    """The mean L1 error per item at RMSProp's last step. `trees` has each item's leaves; `targets` is `[n, V, L]`."""
    _, n_symbols, length = targets.shape
    forest = _Forest(trees)
    check_size(forest.n_terms * length * max(n_symbols, length))
    wanted = torch.from_numpy(targets)
    table = wanted.new_zeros(forest.n_leaves, n_symbols, length).requires_grad_()
    composition = wanted.new_tensor(initial_composition(length, seed)).requires_grad_()
    optimiser = torch.optim.RMSprop([table, composition], lr=_LEARNING_RATE)
    for step in with_progress(range(steps), "fitting tre", "step"):
        if not constant_step:
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 2 * (1 - step / steps)) ** 2
        optimiser.zero_grad()
        error = F.l1_loss(forest.compose(table, composition), wanted, reduction="sum")
        error.backward()
        optimiser.step()
    return error.item() / len(trees)


class _Forest:
    """Every item's tree as a sum of terms. At depth d, a left child has the place 2d, and the last leaf 2d + 1."""

    def __init__(self, trees: list[np.ndarray]) -> None:
        sizes = np.array([len(tree) for tree in trees])
        places = np.concatenate([[*range(0, 2 * size - 2, 2), 2 * size - 1] for size in sizes])
        terms, term_of_leaf = np.unique([places, np.concatenate(trees)], axis=1, return_inverse=True)
        self.n_terms = terms.shape[1]
        self.n_leaves = int(terms[1].max()) + 1
        self._leaves = torch.from_numpy(terms[1].copy())
        self._terms_by_place = np.bincount(terms[0]).tolist()
        self._terms_of_items = torch.from_numpy(term_of_leaf.reshape(-1))
        self._starts = torch.from_numpy(sizes.cumsum() - sizes)
        self._depths = torch.from_numpy(sizes - 1)

    def compose(self, table: Tensor, composition: Tensor) -> Tensor:
        """`[n, V, L]`: each item's composed message, from the leaves' matrices `[leaves, V, L]`."""
        left, right = composition[:, :-1]
        bias = composition[:, -1].sum(dim=0)
        maps = [left, torch.eye(len(left), dtype=left.dtype)]
        biases = [torch.zeros_like(bias)]
        while len(maps) < len(self._terms_by_place):
            maps += [maps[-2] @ right, maps[-1] @ right]
            biases.append(biases[-1] @ right + bias)
        leaves_by_place = table.index_select(0, self._leaves).split(self._terms_by_place)
        terms = torch.cat([leaves @ matrix for leaves, matrix in zip(leaves_by_place, maps, strict=True)])
        sums = F.embedding_bag(self._terms_of_items, terms.flatten(1), self._starts, mode="sum")
        return sums.view(-1, *table.shape[1:]) + torch.stack(biases)[self._depths, None]
