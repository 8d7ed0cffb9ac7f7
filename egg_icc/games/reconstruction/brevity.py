"""What gives frequent items short messages, and keeps rare ones understood."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.agents import DualRoleAgent, Message
from egg_icc.agents.calling import Aux
from egg_icc.agents.channel import END, last_symbol
from egg_icc.games.reconstruction.game import ReconstructionGame
from egg_icc.play.pairs import Pair

_SURENESS = 5
"""A round is nearly won as far as the listener's probability of the truth, to this power, is near 1."""
_RAREST = 1e-9


class BrevityGame(ReconstructionGame):
    """The reconstruction game with three changes to the loss of training. The first two are after Rita et al. (2020).

    - `impatient`: the loss is the mean over a guess at each of `max_len` places. After the end, the last stands.
    - `lazy_cost`: each symbol costs this, as far as its round is nearly won.
    - `usual` `[F]` is the mean training target. Its logarithm is added to the scores (Menon et al., 2021), so the
      listener's own scores need not favour frequent values, and a rare value gains from a message of its own.
    """

    log_prior: Tensor

    def __init__(
        self,
        agents: Sequence[DualRoleAgent],
        widths: Sequence[int],
        *,
        impatient: bool = False,
        lazy_cost: float = 0.0,
        usual: Tensor | None = None,
        **options: Any,
    ) -> None:
        super().__init__(agents, widths, **options)
        self.impatient, self.lazy_cost = impatient, lazy_cost
        prior = torch.ones(self.slots.shape) if usual is None else F.pad(usual, (0, 1))[self.slots]
        if usual is not None:  # the 0 of a 0/1 feature has the share that is left
            prior = torch.where(self.slots == len(usual), 1 - prior[:, :1], prior)
        self.register_buffer("log_prior", prior.clamp(min=_RAREST).log(), persistent=False)

    def _play(
        self,
        played: list[Pair],
        heard: dict[int, Message],
        targets: Tensor,
        places: Tensor,
        contexts: Tensor | None,
        aux_input: Aux,
    ) -> tuple[dict[Pair, Tensor], dict[Pair, Tensor]]:
        if not self.training:
            return super()._play(played, heard, targets, places, contexts, aux_input)
        truth = self._truth(targets)
        outcomes = {(by, to): self._guess(self.agents[to], heard[by], truth) for by, to in played}
        return {pair: one[0] for pair, one in outcomes.items()}, {pair: one[1] for pair, one in outcomes.items()}

    def _guess(self, listener: DualRoleAgent, message: Message, truth: Tensor) -> tuple[Tensor, Tensor]:
        """The scores after the whole message, and the loss."""
        prefixes, lengths = listener.encode_prefixes(message, self.generator), message.lengths.detach().round().long()
        is_end = message.as_heard(listener.eos, listener.vocab_size, prefixes)[..., END] * listener.eos
        whole = (prefixes * last_symbol(is_end).T.unsqueeze(2)).sum(0)
        n_early = (lengths - 1) * self.impatient
        steps, rounds = (torch.arange(len(prefixes), device=n_early.device)[:, None] < n_early).nonzero().unbind(1)
        scores = listener.score_all(torch.cat([whole, prefixes[steps, rounds]]), self.values, None)
        logits = (self._by_attribute(scores) + self.log_prior).flatten(0, 1)
        losses = F.cross_entropy(logits, torch.cat([truth, truth[rounds]]).flatten(), reduction="none")
        last, early = losses.view(len(scores), -1).mean(1).split([len(truth), len(rounds)])
        loss = (last * (len(prefixes) - n_early)).index_add(0, rounds, early) / len(prefixes)
        nearly_won = (-_SURENESS * last.detach()).exp()
        return scores[: len(truth)], loss + self.lazy_cost * nearly_won * message.lengths
