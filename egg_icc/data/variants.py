"""New items made from a pool of known ones: recombinations, and near distractors."""

import functools

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.data.combinations import HeldOutPairs
from egg_icc.data.rounds import DistinctItems, draw_distinct, fingerprints

_CHUNK = 256


class Variants:
    """`widths` gives each attribute's number of features. No new item equals one of `held_out` `[m, F]`.

    With `combinations`, none has a pair of values that occurs among those and not in the `pool` `[n, F]`.
    Equal items count as one near distractor, unless `twin_distractors` is set.
    """

    def __init__(
        self,
        pool: Tensor,
        widths: list[int],
        held_out: Tensor | None = None,
        *,
        combinations: bool = False,
        twin_distractors: bool = False,
    ) -> None:
        self.pairs = HeldOutPairs(pool, held_out) if combinations and held_out is not None else None
        self.pool, self.n_attributes, self._prints = pool, len(widths), fingerprints(pool)
        self._distinct = torch.from_numpy(DistinctItems(pool, twin_distractors).rows)
        self.attribute_of = torch.arange(len(widths)).repeat_interleave(torch.tensor(widths))
        self.categorical = min(widths) > 1
        self.values_seen = pool.any(0).nonzero().squeeze(1)
        nothing = pool.new_zeros(1, pool.shape[1])
        self.forbidden = fingerprints(nothing if held_out is None else torch.cat([held_out, nothing]))

    def allowed(self, items: Tensor) -> Tensor:
        return ~self._is_held_out(items, fingerprints(items))

    def _is_held_out(self, items: Tensor, prints: Tensor) -> Tensor:
        is_known = torch.isin(prints, self.forbidden)
        return is_known if self.pairs is None else is_known | self.pairs.are_in(items)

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
        return len(self.values_seen) - self.n_attributes if self.categorical else len(self._distinct) - 1

    def near(self, targets: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        """`[B, count, F]`: items that differ in one attribute if all are categorical, else the nearest in the pool."""
        if self.categorical:
            return self._change_one_attribute(targets, count, rng)
        return self.pool[torch.cat([self._nearest(chunk, count) for chunk in targets.split(_CHUNK)])]

    def _change_one_attribute(self, targets: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        own = targets[:, self.values_seen].nonzero()[:, 1].view(len(targets), -1)
        new = self.values_seen[torch.from_numpy(draw_distinct(len(self.values_seen), count, own.numpy(), rng))]
        old = self.values_seen[own].gather(1, self.attribute_of[new])
        changed = targets.unsqueeze(1).repeat(1, count, 1)
        return changed.scatter_(2, old.unsqueeze(2), 0.0).scatter_(2, new.unsqueeze(2), 1.0)

    def _nearest(self, targets: Tensor, count: int) -> Tensor:
        similarity = targets @ self._directions.T  # ranks as the cosine does
        similarity[fingerprints(targets).unsqueeze(1) == self._prints[self._distinct]] = -torch.inf
        return self._distinct[similarity.topk(count, dim=1).indices]

    @functools.cached_property
    def _directions(self) -> Tensor:
        return F.normalize(self.pool[self._distinct], dim=1)
