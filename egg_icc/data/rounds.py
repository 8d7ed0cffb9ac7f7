"""Rounds of the reference game: a target, hidden at a random place among distractors."""

import functools

import numpy as np
import torch
from torch import Tensor

from egg_icc.errors import InputError

Batch = tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]
"""As EGG has it: targets `[B, F]`, their places `[B]`, contexts `[B, K, F]`, and `aux_input`."""


def check_context(size: int, n_items: int, where: str) -> None:
    if size < 2:
        raise InputError(f"a context needs at least 2 items, not {size}")
    if size > n_items:
        way_out = f"--context_size can be at most {n_items}" if n_items > 1 else "give it more items"
        raise InputError(f"a context of {size} needs {size} items, but {where} has {n_items}; {way_out}")


def draw_distinct(n: int, k: int, excluded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row of `excluded` (distinct and ascending), a uniform set of `k` other numbers below `n`.

    Floyd's algorithm, on all rows at once: its cost does not grow with `n`.
    """
    free = n - excluded.shape[1]
    tops = np.arange(free - k, free)
    drawn = rng.integers(tops + 1, size=(len(excluded), k))
    for column in range(1, k):
        drawn[(drawn[:, :column] == drawn[:, column, None]).any(1), column] = tops[column]
    for skipped in excluded.T:
        drawn += drawn >= skipped[:, None]
    return drawn


def place_targets(targets: np.ndarray, distractors: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Contexts `[n, K]` and each target's random place in its own `[n]`."""
    contexts = np.column_stack([distractors, targets])
    rows, places = np.arange(len(targets)), rng.integers(contexts.shape[1], size=len(targets))
    contexts[rows, -1] = contexts[rows, places]
    contexts[rows, places] = targets
    return torch.from_numpy(contexts), torch.from_numpy(places)


def shuffled(contexts: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Contexts `[B, K, ...]`, each in a random order, and the place `[B]` to which its first item went."""
    batch, size = contexts.shape[:2]
    order = torch.from_numpy(rng.permuted(np.tile(np.arange(size), (batch, 1)), axis=1))
    return contexts[torch.arange(batch).unsqueeze(1), order], order.argmin(1)


def with_any_target(contexts: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Targets, places and contexts, where each member is as likely to be the target. Only a message can beat chance."""
    contexts, _ = shuffled(contexts, rng)
    places = torch.from_numpy(rng.integers(contexts.shape[1], size=len(contexts)))
    return contexts[torch.arange(len(contexts)), places], places, contexts


def fingerprints(items: Tensor) -> Tensor:
    """Long `[n]`, on the CPU: equal for equal items and (but for a vanishing chance) only for those.

    It is a sum of the items' bits as whole numbers, so no rounding and no order of summing can change it.
    """
    prints = []
    for some in items.detach().reshape(len(items), -1).split(256):
        some = some.cpu() if some.element_size() >= 4 else some.cpu().float()
        # Adding 0 makes -0.0 equal 0.0. A round number has its bits at the top, where a product would lose them.
        words = np.add(some.numpy(), 0, order="C").view(np.uint32).byteswap(inplace=True)
        prints.append(np.einsum("nf,f->n", words, _multipliers(words.shape[1])))
    return torch.from_numpy(np.concatenate(prints))


@functools.lru_cache(8)
def _multipliers(n: int) -> np.ndarray:
    return np.random.default_rng(0).integers(-(2**63), 2**63, n)


class DistinctItems:
    """Items `[n, ...]` with their twins, the items that equal them, counted once."""

    def __init__(self, items: Tensor) -> None:
        prints = fingerprints(items).numpy() if len(items) else np.zeros(0)
        _, first, kinds = np.unique(prints, return_index=True, return_inverse=True)
        self.first_twin: np.ndarray = first[kinds]
        """For each item, the row of the first that equals it."""
        self.rows: np.ndarray = np.sort(first)

    def __len__(self) -> int:
        return len(self.rows)

    def check_context(self, size: int, where: str = "the set of items") -> None:
        n_items = len(self.first_twin)
        if len(self) < size <= n_items:
            raise InputError(
                f"a context of {size} needs {size} distinct items, but the {n_items:,} of {where} are repeats of "
                f"{len(self)}; add other items" + (f", or lower --context_size to {len(self)}" * (len(self) > 1))
            )
        check_context(size, n_items, where)

    def draw_contexts(self, targets: np.ndarray, size: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The rows `[n, size]` of items that differ from each other, and the targets' places `[n]` among them."""
        own = np.searchsorted(self.rows, self.first_twin[targets])
        return place_targets(targets, self.rows[draw_distinct(len(self), size - 1, own[:, None], rng)], rng)
