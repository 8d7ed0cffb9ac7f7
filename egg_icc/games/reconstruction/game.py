"""The reconstruction game: the listener sees no items, and names the attributes of the speaker's."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.agents import DualRoleAgent, Message
from egg_icc.agents.calling import Aux
from egg_icc.agents.channel import END, last_symbol
from egg_icc.play.pairs import Pair
from egg_icc.play.signalling import SignallingGame

_SURENESS = 5
"""A round is nearly won as far as the listener's probability of the truth, to this power, is near 1."""
_RAREST = 1e-9


class ReconstructionGame(SignallingGame):
    """`widths` gives each attribute's number of one-hot features, or 1 for a feature that is 0 or 1.

    To name a value is to point at an item that has only that value. So the listener needs no weights of its own, and
    shared embeddings tie the two roles as they do in the reference game. A round is won if every attribute is right.

    Three changes to the loss of training give frequent items short messages, and keep rare ones understood. The first
    two are after Rita et al. (2020).

    - `impatient`: the loss is the mean over a guess at each of `max_len` places. After the end, the last stands.
    - `lazy_cost`: each symbol costs this, as far as its round is nearly won.
    - `mean_target` `[F]`: its logarithm is added to the scores (Menon et al., 2021), so the listener's own scores
      need not favour frequent values, and a rare value gains from a message of its own.
    """

    values: Tensor
    """`[F + 1, F]`: an item for each value. The last is empty, and stands for the 0 of a 0/1 feature."""
    slots: Tensor
    """Long `[A, most values]`: the rows of `values` that belong to each attribute."""
    padding: Tensor
    """Bool, like `slots`: the places beyond an attribute's values."""
    log_prior: Tensor

    def __init__(
        self,
        agents: Sequence[DualRoleAgent],
        widths: Sequence[int],
        *,
        impatient: bool = False,
        lazy_cost: float = 0.0,
        mean_target: Tensor | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(agents, **arguments)
        self.impatient = impatient
        self.lazy_cost = lazy_cost
        self.seeks_brevity = impatient or lazy_cost > 0 or mean_target is not None

        n_features = sum(widths)
        sizes = torch.tensor(widths).unsqueeze(1)
        starts = sizes.cumsum(0) - sizes
        places = torch.arange(max(*widths, 2))
        self.register_buffer("values", torch.eye(n_features + 1, n_features), persistent=False)
        self.register_buffer("slots", torch.where(places < sizes, starts + places, n_features), persistent=False)
        self.register_buffer("padding", places >= sizes.clamp(min=2), persistent=False)
        self.register_buffer("log_prior", self._log_prior(mean_target), persistent=False)

    def right(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Bool `[B, A]`: which attributes the listener named correctly."""
        return self._by_attribute(scores).argmax(2) == self._truth(targets)

    def _log_prior(self, mean_target: Tensor | None) -> Tensor:
        if mean_target is None:
            return torch.zeros(self.slots.shape)
        prior = F.pad(mean_target, (0, 1))[self.slots]
        is_zero_of_a_flag = self.slots == len(mean_target)
        prior = torch.where(is_zero_of_a_flag, 1 - prior[:, :1], prior)
        return prior.clamp(min=_RAREST).log()

    def _by_attribute(self, scores: Tensor) -> Tensor:
        """`[B, F + 1]` -> `[B, A, most values]`."""
        return scores[:, self.slots].masked_fill(self.padding, -torch.inf)

    def _truth(self, targets: Tensor) -> Tensor:
        """Long `[B, A]`: each attribute's value."""
        return self._by_attribute(F.pad(targets, (0, 1), value=0.5)).argmax(2)

    def _respond(self, listener: DualRoleAgent, encoded: Tensor, contexts: Tensor | None, aux_input: Aux) -> Tensor:
        return listener.score_all(encoded, self.values, None)

    def _task_loss(self, scores: Tensor, targets: Tensor, places: Tensor) -> Tensor:
        return F.cross_entropy(self._by_attribute(scores).mT, self._truth(targets), reduction="none").mean(1)

    def _won(self, answer: Tensor, targets: Tensor, places: Tensor) -> Tensor:
        return self.right(answer, targets).all(1)

    def _play(
        self,
        played: list[Pair],
        heard: dict[int, Message],
        targets: Tensor,
        places: Tensor,
        contexts: Tensor | None,
        aux_input: Aux,
    ) -> tuple[dict[Pair, Tensor], dict[Pair, Tensor]]:
        if not (self.training and self.seeks_brevity):
            return super()._play(played, heard, targets, places, contexts, aux_input)
        truth = self._truth(targets)
        scores = {}
        losses = {}
        for pair in played:
            speaker, listener = pair
            scores[pair], losses[pair] = self._guess_for_brevity(self.agents[listener], heard[speaker], truth)
        return scores, losses

    def _guess_for_brevity(self, listener: DualRoleAgent, message: Message, truth: Tensor) -> tuple[Tensor, Tensor]:
        """The scores after the whole message, and the loss `[B]`."""
        prefixes = listener.encode_prefixes(message, self.generator)
        max_len, n_rounds, _ = prefixes.shape
        is_end = message.as_heard(listener.eos, listener.vocab_size, prefixes)[..., END] * listener.eos
        whole = (prefixes * last_symbol(is_end).T.unsqueeze(2)).sum(0)

        # An impatient listener also guesses after each symbol before the last.
        n_early = (message.lengths.detach().round().long() - 1) * self.impatient
        is_early = torch.arange(max_len, device=n_early.device).unsqueeze(1) < n_early
        early_steps, early_rounds = is_early.nonzero().unbind(1)
        scores = listener.score_all(torch.cat([whole, prefixes[early_steps, early_rounds]]), self.values, None)

        logits = self._by_attribute(scores) + self.log_prior
        truths = torch.cat([truth, truth[early_rounds]])
        losses = F.cross_entropy(logits.flatten(0, 1), truths.flatten(), reduction="none").view(truths.shape).mean(1)
        last, early = losses.split([n_rounds, len(early_rounds)])
        loss = (last * (max_len - n_early)).index_add(0, early_rounds, early) / max_len
        nearly_won = (-_SURENESS * last.detach()).exp()
        return scores[:n_rounds], loss + self.lazy_cost * nearly_won * message.lengths
