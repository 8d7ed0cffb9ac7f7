"""The reference game's loss, term by term. Each term has a value for each round: `[B]`."""

from collections.abc import Iterable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.agents import DualRoleAgent, Message
from egg_icc.agents.calling import Aux
from egg_icc.play.pairs import Pair

Costs = Mapping[Pair, Tensor]
"""For each speaker and listener that played: their `pointing_loss`, with any cost of the channel."""


def pointing_loss(scores: Tensor, target: Tensor) -> Tensor:
    """Negative log-likelihood of picking the target: `[B, K]`, `[B]` -> `[B]`."""
    return F.cross_entropy(scores, target, reduction="none")


def eq1_communication_loss(costs: Costs, pairs: Iterable[Pair]) -> Tensor:
    """Eq. 1: agent A speaks and agent B listens, summed over the pairs."""
    return torch.stack([costs[speaker, listener] for speaker, listener in pairs]).sum(0)


def eq2_self_play_loss(costs: Costs, agents: Iterable[int]) -> Tensor:
    """Eq. 2: an agent speaks and listens to itself, summed over the agents."""
    return torch.stack([costs[agent, agent] for agent in agents]).sum(0)


def imitation_loss(
    listener: DualRoleAgent, heard: Message, targets: Tensor, aux_input: Aux, generator: torch.Generator | None
) -> Tensor:
    """The listener's loss, per symbol, at saying what it heard for the target. No gradient reaches the speaker."""
    return -listener.log_prob(heard.symbols, targets, aux_input=aux_input, generator=generator) / heard.lengths.detach()


def reinforce_loss(cost: Tensor, said: Message, entropy_bonus: float) -> Tensor:
    """A surrogate `[B]` whose gradient is REINFORCE's, with the batch's mean cost as the baseline."""
    assert said.log_probs is not None and said.entropies is not None
    advantage = (cost - cost.mean()).detach()
    surrogate = advantage * said.log_probs.sum(1) - entropy_bonus * said.entropies.sum(1) / said.lengths
    return surrogate - surrogate.detach()  # the logged loss stays the game's own
