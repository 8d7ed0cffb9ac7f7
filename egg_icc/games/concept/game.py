"""The concept game: the listener says of each of its objects whether it fits the speaker's concept."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.calling import Aux
from egg_icc.engine import Interaction
from egg_icc.play.signalling import SignallingGame


class ConceptGame(SignallingGame):
    """Each agent gets objects as their values `[B, 2 * n, A]`: n targets, then n distractors.

    The listener scores each object alone, so their order tells it nothing. It takes those that score above 0.

    `widths` has each attribute's number of values. An agent has a feature for each value. If the speaker
    `sees_context`, each attribute has as many again for the distractors, and the listener leaves those at 0.
    """

    starts: Tensor
    """`[2, 1, A]`: each attribute's first feature for targets, and its first for distractors."""

    def __init__(
        self, agents: Sequence[DualRoleAgent], widths: Sequence[int], sees_context: bool, **arguments: Any
    ) -> None:
        super().__init__(agents, **arguments)
        self.n_sets = 1 + sees_context
        self.n_features = self.n_sets * sum(widths)
        sizes = torch.tensor(widths)
        starts = self.n_sets * (sizes.cumsum(0) - sizes)
        self.register_buffer("starts", torch.stack([starts, starts + sizes]).unsqueeze(1), persistent=False)

    def forward(
        self, sender_input: Tensor, labels: Tensor, receiver_input: Tensor | None = None, aux_input: Aux = None
    ) -> tuple[Tensor, Interaction]:
        assert receiver_input is not None
        return super().forward(self.as_sets(sender_input), labels, self.one_by_one(receiver_input), aux_input)

    def as_sets(self, objects: Tensor) -> Tensor:
        """`[B, F]`: what the speaker sees. That is the share of a set's objects that have each value, so no order."""
        sets = objects.unflatten(1, (2, -1))
        features = (sets + self.starts)[:, : self.n_sets].flatten(1)
        counts = torch.zeros(len(objects), self.n_features, device=objects.device)
        return counts.scatter_add_(1, features, counts.new_ones(features.shape)) / sets.shape[2]

    def one_by_one(self, objects: Tensor) -> Tensor:
        """`[B, 2 * n, F]`: what the listener sees."""
        features = torch.zeros(*objects.shape[:2], self.n_features, device=objects.device)
        return features.scatter_(2, objects + self.starts[0], 1.0)

    def _respond(self, listener: DualRoleAgent, encoded: Tensor, contexts: Tensor | None, aux_input: Aux) -> Tensor:
        return listener.respond(encoded, contexts, aux_input)

    def _task_loss(self, scores: Tensor, targets: Tensor, places: Tensor) -> Tensor:
        return -F.logsigmoid(_for_the_truth(scores)).mean(1)

    def _won(self, answer: Tensor, targets: Tensor, places: Tensor) -> Tensor:
        return share_right(answer > 0)


def share_right(is_taken: Tensor) -> Tensor:
    """Bool `[B, 2 * n]` -> `[B]`: the share of a round's objects that are taken if targets, and left if not."""
    targets, distractors = is_taken.chunk(2, 1)
    return torch.cat([targets, ~distractors], 1).float().mean(1)


def _for_the_truth(scores: Tensor) -> Tensor:
    """The logit of the right answer about each object."""
    targets, distractors = scores.chunk(2, 1)
    return torch.cat([targets, -distractors], 1)
