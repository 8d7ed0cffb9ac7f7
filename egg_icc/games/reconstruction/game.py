"""The reconstruction game: the listener sees no items, and names the attributes of the speaker's."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.calling import Aux
from egg_icc.play.signalling import SignallingGame


class ReconstructionGame(SignallingGame):
    """`widths` gives each attribute's number of one-hot features, or 1 for a feature that is 0 or 1.

    To name a value is to point at an item that has only that value. So the listener needs no weights of its own, and
    shared embeddings tie the two roles as they do in the reference game. A round is won if every attribute is right.
    """

    values: Tensor
    slots: Tensor
    padding: Tensor

    def __init__(self, agents: Sequence[DualRoleAgent], widths: Sequence[int], *arguments: Any, **options: Any) -> None:
        super().__init__(agents, *arguments, **options)
        n_features, sizes = sum(widths), torch.tensor(widths)
        # The last item is empty, and stands for the 0 of a 0/1 feature.
        self.register_buffer("values", torch.eye(n_features + 1, n_features), persistent=False)
        places = torch.arange(max(*widths, 2))
        slots = torch.where(places < sizes[:, None], (sizes.cumsum(0) - sizes)[:, None] + places, n_features)
        self.register_buffer("slots", slots, persistent=False)
        self.register_buffer("padding", places >= sizes.clamp(min=2)[:, None], persistent=False)

    def right(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Bool `[B, A]`: which attributes the listener named correctly."""
        return self._by_attribute(scores).argmax(2) == self._truth(targets)

    def _by_attribute(self, scores: Tensor) -> Tensor:
        """`[B, F + 1]` -> `[B, A, most values]`."""
        return scores[:, self.slots].masked_fill(self.padding, -torch.inf)

    def _truth(self, targets: Tensor) -> Tensor:
        return self._by_attribute(F.pad(targets, (0, 1), value=0.5)).argmax(2)

    def _respond(self, listener: DualRoleAgent, encoded: Tensor, contexts: Tensor | None, aux_input: Aux) -> Tensor:
        return listener.score_all(encoded, self.values, None)

    def _task_loss(self, scores: Tensor, targets: Tensor, places: Tensor) -> Tensor:
        return F.cross_entropy(self._by_attribute(scores).mT, self._truth(targets), reduction="none").mean(1)

    def _won(self, answer: Tensor, targets: Tensor, places: Tensor) -> Tensor:
        return self.right(answer, targets).all(1)
