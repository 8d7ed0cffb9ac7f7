"""Rounds in which each agent gets its own pictures."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.data.raw_pictures import KIND
from egg_icc.data.rounds import DistinctItems
from egg_icc.data.scenes import FACTORS, draw_pictures
from egg_icc.data.views import augmented


class Camera:
    """Takes ever new pictures of some items: a scene is drawn anew, and a user's picture is augmented."""

    def __init__(self, items: Items, rng: np.random.Generator) -> None:
        self.items = items
        self.rng = rng
        self.has_kinds = KIND in items.attributes
        self.meanings = items.vectors.argmax(1) if self.has_kinds else torch.arange(len(items))
        """`[n]`: equal for the items that stand for the same, as pictures of one kind do."""
        self.distinct = DistinctItems(self.meanings)
        _, kinds, counts = np.unique(self.meanings.numpy(), return_inverse=True, return_counts=True)
        self._by_meaning = np.argsort(kinds, kind="stable")
        self._n_alike = counts[kinds]
        self._first_alike = (counts.cumsum() - counts)[kinds]
        self._place_among_alike = np.argsort(self._by_meaning) - self._first_alike

    def others_alike(self, rows: Tensor) -> Tensor:
        """For each row, another picture of its kind. Without kinds, the row itself."""
        n_alike = self._n_alike[rows.numpy()]
        places = self._place_among_alike[rows.numpy()] + self.rng.integers(1, np.maximum(n_alike, 2))
        return torch.from_numpy(self._by_meaning[self._first_alike[rows.numpy()] + places % n_alike])

    def view(self, rows: Tensor) -> Tensor:
        if self.items.schema == FACTORS:
            return draw_pictures(self.items.vectors[rows], self.items.inputs.shape[-1], self.rng)
        return augmented(self.items.inputs[rows], self.rng)

    def test_view(self, rows: Tensor) -> Tensor:
        """Pictures of one kind differ as they are, so a test leaves them so."""
        return self.items.inputs[rows] if self.has_kinds else self.view(rows)

    def test_rounds(self, targets: Tensor, context_size: int) -> tuple[Tensor, Tensor]:
        """The listener's pictures `[B, K, 3, S, S]` of different meanings, and the places `[B]` of the targets'."""
        contexts, places = self.distinct.draw_contexts(targets.numpy(), context_size, self.rng)
        return self.test_view(self.others_alike(contexts.flatten())).unflatten(0, contexts.shape), places


class Lines:
    """The groups of scenes that differ in one factor only."""

    def __init__(self, items: Items) -> None:
        self.values = items.attribute_values().numpy()
        self.row_at = np.full(items.widths, -1)
        self.row_at[tuple(self.values.T)] = np.arange(len(items))

    def through(self, row: int, factor: int, size: int, rng: np.random.Generator) -> np.ndarray:
        """The row, and then others that differ from it in this factor, up to `size` in all."""
        index: list[int | slice] = [*self.values[row]]
        index[factor] = slice(None)
        line = self.row_at[tuple(index)]
        return np.append(row, rng.permutation(line[(line >= 0) & (line != row)]))[:size]


class GalleryRounds:
    """Training batches in which all the pictures are targets, and all are the listener's candidates.

    A batch has `batch_size` items twice over: `(pictures [2 * B, agents, 3, S, S], places, None, aux_input)`. The
    right answer for a picture is its other view. In `aux_input`, `excluded` `[2 * B, 2 * B]` marks the further
    candidates that mean the same. With `near`, the items come in numbered `groups` of up to `near + 1` that differ in
    one factor, and each picture has one of its group as its `neighbour`. Nothing tells which factor or values.
    """

    def __init__(self, camera: Camera, batch_size: int, n_batches: int, n_agents: int, near: int) -> None:
        self.camera = camera
        self.rng = camera.rng
        self.batch_size = min(batch_size, len(camera.items))
        self.n_batches = n_batches
        self.n_agents = n_agents
        self.near = near
        self.lines = Lines(camera.items) if near else None

    def __len__(self) -> int:
        return self.n_batches

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor, None, dict[str, Tensor]]]:
        return (self._batch() for _ in range(self.n_batches))

    def _batch(self) -> tuple[Tensor, Tensor, None, dict[str, Tensor]]:
        size = self.batch_size
        rows = torch.from_numpy(self.rng.choice(len(self.camera.items), size, replace=False))
        aux_input: dict[str, Tensor] = {}
        if self.lines:
            rows, aux_input = self._in_groups(self.lines, rows)
        rows = torch.cat([rows, self.camera.others_alike(rows)])
        places = torch.arange(2 * size).roll(size)
        meanings = self.camera.meanings[rows]
        aux_input["excluded"] = (meanings.unsqueeze(1) == meanings).scatter_(1, places.unsqueeze(1), False)
        pictures = self.camera.view(rows.repeat_interleave(self.n_agents)).unflatten(0, (-1, self.n_agents))
        return pictures, places, None, aux_input

    def _in_groups(self, lines: Lines, starts: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """As many rows as there are `starts`. A factor with more values is varied more often."""
        n_others = np.array(lines.row_at.shape) - 1
        factors = self.rng.choice(len(n_others), len(starts), p=n_others / n_others.sum())
        rows: list[int] = []
        groups: list[int] = []
        neighbours: list[int] = []
        for group, (start, factor) in enumerate(zip(starts.tolist(), factors, strict=True)):
            if not (room := len(starts) - len(rows)):
                break
            members = lines.through(start, factor, min(self.near + 1, room), self.rng)
            neighbours += [len(rows) + (member + 1) % len(members) for member in range(len(members))]
            groups += [group] * len(members)
            rows += members.tolist()
        twice = {"groups": torch.tensor(groups).repeat(2), "neighbours": torch.tensor(neighbours).repeat(2)}
        return torch.tensor(rows), twice
