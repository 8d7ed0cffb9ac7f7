"""The reference game on batches in which every picture is a candidate, with a loss for traded words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from egg_icc.agents import DualRoleAgent, Message
from egg_icc.agents.calling import Aux
from egg_icc.agents.cnn import Pictures
from egg_icc.engine import Interaction
from egg_icc.games.reference.game import ReferenceGame
from egg_icc.play.pairs import Pair

_TINY = 1e-6


class Gallery(Pictures):
    """A batch of `GalleryRounds`. Each agent's networks get that agent's own pictures."""

    def __init__(self, agents: Sequence[Any], pictures: Tensor, aux_input: dict[str, Tensor]) -> None:
        pixels = {}
        for agent, own in zip(agents, pictures.unbind(1), strict=True):
            pixels[agent.speaking_embeddings.items] = pixels[agent.listening_embeddings.items] = own
        super().__init__(pixels)
        self.aux_input = aux_input


class GalleryGame(ReferenceGame):
    """For agents whose `item_encoder` is a `CNN`. It takes ordinary rounds too, as validation has them.

    `trading` weighs a second hearing, in which a message keeps one word and has its neighbour's for the rest. The
    listener must still find the target. So it pays to tell near pictures apart by one word, and agree on the rest.
    """

    def __init__(self, agents: Sequence[DualRoleAgent], trading: float = 0.0, **arguments: Any) -> None:
        super().__init__(agents, **arguments)
        self.trading = trading

    def forward(
        self, sender_input: Tensor, labels: Tensor, receiver_input: Tensor | None = None, aux_input: Aux = None
    ) -> tuple[Tensor, Interaction]:
        if receiver_input is not None:
            return super().forward(sender_input, labels, receiver_input, aux_input)
        gallery: Any = Gallery(self.agents, sender_input, aux_input or {})
        return super().forward(gallery, labels, gallery)

    def _play(
        self, played: list[Pair], heard: dict[int, Message], targets: Any, places: Tensor, contexts: Any, aux_input: Aux
    ) -> tuple[dict[Pair, Tensor], dict[Pair, Tensor]]:
        scores, losses = super()._play(played, heard, targets, places, contexts, aux_input)
        if not (self.trading and isinstance(targets, Gallery)):
            return scores, losses
        traded = {speaker: _traded(self.agents[speaker], message, targets) for speaker, message in heard.items()}
        _, after_trading = super()._play(played, traded, contexts, places, contexts, aux_input)
        return scores, {pair: losses[pair] + self.trading * after_trading[pair] for pair in played}

    def _respond(self, listener: DualRoleAgent, encoded: Tensor, contexts: Any, aux_input: Aux) -> Tensor:
        if not isinstance(contexts, Gallery):
            return super()._respond(listener, encoded, contexts, aux_input)
        scores = listener.score_all(encoded, contexts, None)
        return scores.masked_fill(contexts.aux_input["excluded"].unsqueeze(1), -torch.inf)

    def _answer(self, scores: Tensor, contexts: Any) -> Tensor:
        return scores


def _traded(speaker: DualRoleAgent, message: Message, gallery: Gallery) -> Message:
    """Each message keeps the word that varies most within its group."""
    groups, neighbours = gallery.aux_input["groups"], gallery.aux_input["neighbours"]
    with torch.no_grad():
        spread = _spread_in_groups(speaker.next_symbol_log_probs(message.symbols, gallery).exp().float(), groups)
    # A place that varies in every group would be kept for every factor, and the idle places would never get one.
    spread = spread / (spread.mean(0) + _TINY).sqrt()
    is_kept = torch.nn.functional.one_hot(spread.argmax(1), spread.shape[1]).bool()
    symbols = torch.where(is_kept, message.symbols, message.symbols[neighbours])
    if message.one_hot is None:
        return replace(message, symbols=symbols)
    one_hot = torch.where(is_kept.unsqueeze(2), message.one_hot, message.one_hot[neighbours])
    return replace(message, symbols=symbols, one_hot=one_hot)


def _spread_in_groups(chances: Tensor, groups: Tensor) -> Tensor:
    """`[B, L, V]` -> `[B, L]`: the Jensen-Shannon divergence, at each place, of the messages in a picture's group."""
    is_in_group = (groups.unsqueeze(1) == groups).to(chances.dtype)
    to_mean = is_in_group / is_in_group.sum(1, keepdim=True)
    mixed = (to_mean @ chances.flatten(1)).view_as(chances)
    return (torch.special.entr(mixed).sum(2) - to_mean @ torch.special.entr(chances).sum(2)).clamp(min=0)
