"""Why a run learns, or does not: what passes through the channel, forward and back."""

import copy
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from egg_icc.callbacks.progress import add_to_log
from egg_icc.data.rounds import Batch
from egg_icc.engine import Callback, Interaction
from egg_icc.games.reference.game import ReferenceGame
from egg_icc.runs.folders import read_log

_DIAGNOSED = ("speaker_gradient", "information", "saturation", "vocabulary")


def diagnose(game: ReferenceGame, batch: Batch) -> dict[str, float]:
    """Measures of the first pair on one batch. They work on a copy, so training is not disturbed.

    - `speaker_gradient`: the norm of the pointing loss's gradient at the speaker's logits, per round.
    - `information`: bits a symbol that the speaker's choice owes to the item. It is the mean KL divergence of its
      next-symbol distribution from the mean one over items, after the same earlier symbols.
    - `saturation`: the mean probability of the likeliest symbol, from 1 / vocabulary (noise) to 1 (frozen).
    - `vocabulary`: how many symbols its greedy messages use, as the perplexity of their frequencies.
    """
    speaker, listener = (copy.deepcopy(game.agents[index]) for index in game.pairs[0])
    device = next(speaker.parameters()).device
    targets, places, contexts = (part[:64].to(device) for part in batch[:3])
    speaker.channel = "gumbel"
    speaker.dropout = speaker.input_dropout = listener.dropout = 0.0
    with torch.enable_grad():
        said = speaker.train().speak(targets, generator=torch.Generator(device).manual_seed(0))
        assert said.one_hot is not None
        heard = said.one_hot.detach().requires_grad_()
        loss = torch.nn.functional.cross_entropy(listener.train().listen(heard, contexts), places, reduction="sum")
        (d_heard,) = torch.autograd.grad(loss, heard)
    with torch.no_grad():
        probabilities = speaker.next_symbol_log_probs(said.symbols, targets).exp()
        d_logits = probabilities * (d_heard - (probabilities * d_heard).sum(-1, keepdim=True))
        after_same_symbols = [
            speaker.next_symbol_log_probs(row.expand_as(said.symbols), targets) for row in said.symbols[:4]
        ]
        return {
            "speaker_gradient": d_logits.flatten(1).norm(dim=1).mean().item(),
            "information": _bits_from_items(torch.stack(after_same_symbols, dim=1)),
            "saturation": probabilities.amax(-1).mean().item(),
            "vocabulary": _perplexity(speaker.eval().speak(targets).symbols),
        }


def _perplexity(symbols: Tensor) -> float:
    return torch.special.entr(symbols.flatten().bincount() / symbols.numel()).sum().exp().item()


def _bits_from_items(log_probs: Tensor) -> float:
    """`[items, ..., V]` -> the mutual information between item and symbol."""
    marginal = log_probs.logsumexp(0) - math.log(len(log_probs))
    return (log_probs.exp() * (log_probs - marginal)).sum(-1).mean().item() / math.log(2)


class Diagnosis(Callback):
    """Adds `diagnose`'s measures to the log after every epoch. Its state is the measures from before training."""

    def __init__(self, batch: Batch, at_start: dict[str, float] | None) -> None:
        self.batch = batch
        self.at_start = at_start

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        add_to_log(self.trainer, diagnose(self.trainer.game, self.batch))

    def figures(self, folder: Path) -> dict[str, Any]:
        return {"start": self.at_start, "end": {name: read_log(folder)[-1].get(name) for name in _DIAGNOSED}}

    def state_dict(self) -> dict[str, float] | None:
        return self.at_start

    def load_state_dict(self, state: dict[str, float] | None) -> None:
        self.at_start = state or self.at_start
