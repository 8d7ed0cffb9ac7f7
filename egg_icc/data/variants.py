"""New items made from a pool of known ones: recombinations, and near distractors."""

import functools
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.data.combinations import HeldOutPairs
from egg_icc.data.rounds import DistinctItems, fingerprints

_CHUNK = 256


class Variants:
    """`widths` gives each attribute's number of features. No new item equals one of `held_out` `[m, F]`.

    With `combinations`, none has a pair of values that occurs among those and not in the `pool` `[n, F]`.
    None has one of the `rare` features, bool `[F]`. An item of the pool is always allowed.
    """

    def __init__(
        self,
        pool: Tensor,
        widths: list[int],
        held_out: Tensor | None = None,
        *,
        combinations: bool = False,
        rare: Tensor | None = None,
    ) -> None:
        self.pool = pool
        self.n_attributes = len(widths)
        self.attribute_of = torch.arange(len(widths)).repeat_interleave(torch.tensor(widths))
        self.categorical = min(widths) > 1
        self.pairs = HeldOutPairs(pool, held_out) if combinations and held_out is not None else None
        self.rare = rare
        self._prints = fingerprints(pool)
        self._distinct = torch.from_numpy(DistinctItems(pool).rows)

        empty_item = pool.new_zeros(1, pool.shape[1])
        forbidden = fingerprints(empty_item if held_out is None else torch.cat([held_out, empty_item]))
        self.forbidden = forbidden[~torch.isin(forbidden, self._prints)]

    def allowed(self, items: Tensor) -> Tensor:
        return ~self._is_held_out(items, fingerprints(items))

    def _is_held_out(self, items: Tensor, prints: Tensor) -> Tensor:
        is_held_out = torch.isin(prints, self.forbidden)
        if self.pairs is not None:
            is_held_out |= self.pairs.are_in(items)
        if self.rare is not None:
            is_held_out |= items[:, self.rare].ne(0).any(1) & ~torch.isin(prints, self._prints)
        return is_held_out

    def recombine(self, share: float, rng: np.random.Generator) -> Tensor:
        """The pool, in which `share` of the items take each attribute, at even odds, from one other item."""
        n = len(self.pool)
        swapped = (rng.random((n, self.n_attributes), dtype=np.float32) < 0.5) & (rng.random((n, 1)) < share)
        partners = self.pool[torch.from_numpy(rng.permutation(n))]
        children = torch.where(torch.from_numpy(swapped)[:, self.attribute_of], partners, self.pool)
        # A child that repeats another item could be its own distractor, so its parent stays in its place.
        prints = fingerprints(children)
        _, kind, count = torch.cat([prints, self._prints]).unique(return_inverse=True, return_counts=True)
        refused = self._is_held_out(children, prints) | (count[kind[:n]] > 1)
        children[refused] = self.pool[refused]
        return children

    def mix(self, parents: Tensor, rng: np.random.Generator) -> Tensor:
        """`[B, F]`: items whose attributes are dealt out evenly among their `parents` `[B, P]`, rows of the pool."""
        turns = np.tile(np.arange(self.n_attributes) % parents.shape[1], (len(parents), 1))
        rows = parents.gather(1, torch.from_numpy(rng.permuted(turns, axis=1)))
        children = self.pool.gather(0, rows[:, self.attribute_of])
        return torch.where(self.allowed(children).unsqueeze(1), children, self.pool[parents[:, 0]])

    @property
    def most_near(self) -> int:
        """How many near distractors an item can have."""
        return len(self._distinct) - 1

    def near(self, items: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        """`[B, count, F]`: for each of the items `[B, F]`, distinct others that are near it and near each other.

        If all attributes are categorical, these are the item with other values of one attribute. Otherwise, or if one
        of those is held out, they are its nearest neighbours in the pool.
        """
        if not self.categorical:
            return self._nearest_in_pool(items, count)
        variants = self._vary_one_attribute(items, count, rng)
        refused = ~self.allowed(variants.flatten(0, 1)).view(len(items), count).all(1)
        if refused.any():
            variants[refused] = self._nearest_in_pool(items[refused], count)
        return variants

    def near_contexts(self, contexts: Tensor, n_near: int, rng: np.random.Generator) -> Tensor:
        """Contexts `[B, K, F]` made of groups: one of a context's first items, followed by `n_near` near it.

        The first item of a group may stand out as its centre. So a fair round draws its target from the whole context.
        """
        batch, size = contexts.shape[:2]
        n_groups = math.ceil(size / (n_near + 1))
        seeds = contexts[:, :n_groups].flatten(0, 1)
        groups = torch.cat([seeds.unsqueeze(1), self.near(seeds, n_near, rng)], dim=1)
        members = groups.view(batch, -1, contexts.shape[2])[:, :size].contiguous()
        if n_groups == 1:
            return members

        # Two groups may have an item in common. Such a context becomes a single group.
        prints = fingerprints(members.flatten(0, 1)).view(batch, size).sort(1).values
        repeats = (prints[:, 1:] == prints[:, :-1]).any(1)
        if repeats.any():
            members[repeats] = self.near_contexts(contexts[repeats], size - 1, rng)
        return members

    def _vary_one_attribute(self, items: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        """The variants count through an attribute's values. Where those run out, they carry into another attribute."""
        variants = items.unsqueeze(1).repeat(1, count, 1)
        left_to_count = torch.arange(1, count + 1).expand(len(items), count)
        orders = rng.permuted(np.tile(np.arange(self.n_attributes), (len(items), 1)), axis=1)
        for attribute in torch.from_numpy(orders.T):
            if not left_to_count.any():
                break
            in_attribute = self.attribute_of == attribute.unsqueeze(1)
            is_other_value = in_attribute & self._values_seen & (items == 0)
            n_values = is_other_value.sum(1, keepdim=True) + 1
            lots = torch.from_numpy(rng.random(items.shape, dtype=np.float32)) + is_other_value
            other_values = lots.topk(min(count, items.shape[1]), dim=1).indices

            digits = left_to_count % n_values  # 0 keeps the item's own value
            left_to_count = left_to_count // n_values
            rows, columns = digits.nonzero(as_tuple=True)
            variants[rows, columns] *= ~in_attribute[rows]
            variants[rows, columns, other_values[rows, digits[rows, columns] - 1]] = 1
        return variants

    def _nearest_in_pool(self, items: Tensor, count: int) -> Tensor:
        nearest = []
        for chunk in items.split(_CHUNK):
            similarity = chunk @ self._directions.T  # ranks as the cosine does
            similarity[fingerprints(chunk).unsqueeze(1) == self._prints[self._distinct]] = -torch.inf
            nearest.append(self._distinct[similarity.topk(count, dim=1).indices])
        return self.pool[torch.cat(nearest)]

    @functools.cached_property
    def _values_seen(self) -> Tensor:
        return self.pool.any(0)

    @functools.cached_property
    def _directions(self) -> Tensor:
        return F.normalize(self.pool[self._distinct], dim=1)
