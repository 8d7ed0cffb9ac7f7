"""Rounds of the concept game."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from egg_icc.games.concept.objects import AnyObjects, n_fixed

MOST_VALUES_IN_ROUNDS = 20_000_000
_ROUNDS_AT_ONCE = 2048

ConceptBatch = tuple[Tensor, Tensor, Tensor]
"""The speaker's objects, each round's concept as its row `[B]`, and the listener's objects."""


def draw_rounds(
    objects: AnyObjects, concepts: np.ndarray, n_targets: int, repeats: int, rng: np.random.Generator
) -> ConceptBatch:
    """`repeats` rounds for each concept and each number of its values that the distractors can share.

    Each agent has its own sample `[B, 2 * n_targets, A]`, with the targets first. Of too many rounds, some are drawn.
    """
    n_attributes = concepts.shape[1]
    rows, n_shared = np.nonzero(np.arange(n_attributes) < n_fixed(concepts)[:, None])
    most = MOST_VALUES_IN_ROUNDS // (4 * n_targets * n_attributes)
    n_wanted = repeats * len(rows)
    kept = rng.choice(n_wanted, min(n_wanted, most), replace=False) % len(rows)
    samples = []
    for some in np.array_split(kept, math.ceil(len(kept) / _ROUNDS_AT_ONCE)):
        meant = concepts[rows[some]]
        targets = objects.sharing(meant, n_fixed(meant), 2 * n_targets, rng)
        distractors = objects.sharing(meant, n_shared[some], 2 * n_targets, rng)
        samples.append(torch.from_numpy(np.concatenate([targets, distractors], 1)).short())
    both = torch.cat(samples)
    return both[:, ::2], torch.from_numpy(rows[kept]), both[:, 1::2]


@dataclass(frozen=True, eq=False)
class ConceptEpochs:
    """Batches of a fixed set of rounds. An epoch has `epoch_rounds` of them, however large the set is."""

    rounds: ConceptBatch
    epoch_rounds: int
    batch_size: int
    rng: np.random.Generator

    def __len__(self) -> int:
        return math.ceil(self.epoch_rounds / self.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        order = np.resize(self.rng.permutation(len(self.rounds[0])), self.epoch_rounds)
        for some in torch.from_numpy(order).split(self.batch_size):
            yield tuple(part.index_select(0, some) for part in self.rounds)


def in_batches(rounds: ConceptBatch, size: int) -> list[tuple[Tensor, ...]]:
    return [*zip(*(part.split(size) for part in rounds), strict=True)]
