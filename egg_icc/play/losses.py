"""The reference game's loss, term by term. Each term has a value for each round: `[B]`."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.agents import DualRoleAgent, Message
from egg_icc.agents.calling import Aux, map_tensors, tensors_in
from egg_icc.data.rounds import fingerprints
from egg_icc.errors import InputError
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
    log_prob = listener.log_prob(heard.symbols, targets, aux_input=aux_input, generator=generator)
    return -log_prob / heard.lengths.detach()


def reinforce_loss(cost: Tensor, said: Message, entropy_bonus: float) -> Tensor:
    """A surrogate `[B]` whose gradient is REINFORCE's, with the batch's mean cost as the baseline."""
    assert said.log_probs is not None and said.entropies is not None
    advantage = (cost - cost.mean()).detach()
    surrogate = advantage * said.log_probs.sum(1) - entropy_bonus * said.entropies.sum(1) / said.lengths
    return surrogate - surrogate.detach()  # the logged loss stays the game's own


def in_batch_scores(
    listener: DualRoleAgent, encoded: Tensor, targets: Any, contexts: Any, places: Tensor, aux_input: Aux
) -> Tensor:
    """`[B, N, B]`: the scores of every round's target, as further distractors for the messages `encoded` `[B, N, D]`.

    The listener sees each target as its own context shows it, which may differ from the speaker's view. A round's own
    target, and any that equals it in either view, gets no chance.
    """
    rounds = torch.arange(len(places), device=places.device)
    as_the_listener_sees = map_tensors(lambda part: part[rounds, places], contexts)
    is_target = _equal_rows(targets) | _equal_rows(as_the_listener_sees)
    scores = listener.score_all(encoded, as_the_listener_sees, aux_input)
    return scores.masked_fill(is_target.unsqueeze(1).to(scores.device), -torch.inf)


def _equal_rows(items: Any) -> Tensor:
    """Bool `[B, B]`."""
    parts = list(tensors_in(items))
    if not parts or len({part.shape[:1] for part in parts}) > 1:
        raise InputError("in_batch must compare the targets, so each of their tensors needs a row for each round")
    prints = torch.stack([fingerprints(part) for part in parts], 1)
    return (prints.unsqueeze(1) == prints).all(2)
