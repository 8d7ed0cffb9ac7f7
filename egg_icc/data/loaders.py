"""The batches of an epoch. Each pass draws new rounds from the loader's own generator."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc.data.frequencies import as_shares
from egg_icc.data.rounds import Batch, DistinctItems, shuffled, with_any_target
from egg_icc.data.variants import Variants
from egg_icc.errors import InputError


class Rounds:
    """Every item is the target once a pass, in random order, among `context_size - 1` others.

    Items that are equal count as one distractor, and never stand beside each other.

    With `weights` `[n]`, a pass has as many rounds, but draws each target by its weight. Distractors are drawn evenly.

    `recombine` is the share of items that are replaced by new mixtures, and with `near`, a context is made of groups of
    `near + 1` similar items. Any of them may then be the target, unless `weights` say how often each item is. Both
    need `variants`. `speaker` says which agent speaks to its partners in these rounds.

    Given items `[n, F]`, a batch has targets `[B, F]`, their places `[B]`, contexts `[B, K, F]` and an `aux_input`.

    >>> import torch
    >>> targets, places, contexts, _ = next(iter(Rounds(torch.eye(6), context_size=4)))
    >>> contexts.shape, torch.equal(contexts[range(6), places], targets)
    (torch.Size([6, 4, 6]), True)
    """

    def __init__(
        self,
        items: Tensor,
        context_size: int = 5,
        batch_size: int = 64,
        *,
        seed: int | np.random.Generator = 0,
        speaker: int | None = None,
        variants: Variants | None = None,
        recombine: float = 0.0,
        near: int = 0,
        weights: Any = None,
    ) -> None:
        self.shares = None if weights is None else as_shares(weights, len(items))
        if recombine and weights is not None:
            raise InputError("a recombined item has no weight; give either weights or recombine")
        self.distinct = DistinctItems(items)
        self.distinct.check_context(context_size)
        if (recombine or near) and variants is None:
            raise InputError("recombined items and near distractors need `variants`, which knows the attributes")
        most = min(context_size - 1, variants.most_near) if variants else 0
        if near > most:
            raise InputError(f"--near_distractors can be at most {most} with these items and this context, not {near}")
        self.items, self.context_size, self.batch_size = items, context_size, batch_size
        self.rng, self.speaker = np.random.default_rng(seed), speaker
        self.variants, self.recombine, self.near = variants, recombine, near

    def __len__(self) -> int:
        return -(-len(self.items) // self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        items, distinct = self.items, self.distinct
        if self.variants and self.recombine:
            items = self.variants.recombine(self.recombine, self.rng)
            distinct = distinct if len(distinct) == len(items) else DistinctItems(items)  # a mixture is never a twin
        n = len(items)
        order = self.rng.permutation(n) if self.shares is None else self.rng.choice(n, n, p=self.shares)
        drawn = (torch.from_numpy(order), *distinct.draw_contexts(order, self.context_size, self.rng))
        for chosen, indices, places in zip(*(part.split(self.batch_size) for part in drawn), strict=True):
            targets = items.index_select(0, chosen)
            contexts = items.index_select(0, indices.flatten()).unflatten(0, indices.shape)
            if self.variants and self.near:
                targets, places, contexts = self._near_round(self.variants, places, contexts)
            yield targets, places, contexts, {} if self.speaker is None else {"speaker": torch.tensor([self.speaker])}

    def _near_round(self, variants: Variants, places: Tensor, contexts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        from_target_on = (places.unsqueeze(1) + torch.arange(self.context_size)) % self.context_size
        target_first = contexts[torch.arange(len(places)).unsqueeze(1), from_target_on]
        members = variants.near_contexts(target_first, self.near, self.rng)
        if self.shares is None:
            return with_any_target(members, self.rng)
        contexts, places = shuffled(members, self.rng)
        return members[:, 0], places, contexts


class TakingTurns:
    """The batches of several loaders, one from each in turn."""

    def __init__(self, loaders: Sequence[Rounds]) -> None:
        self.loaders = loaders

    def __len__(self) -> int:
        return sum(map(len, self.loaders))

    def __iter__(self) -> Iterator[Batch]:
        return (batch for turn in zip_longest(*self.loaders) for batch in turn if batch is not None)
