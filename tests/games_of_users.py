"""Games as users write them."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from egg_icc.engine import Callback, Interaction, fit
from egg_icc.engine.stock import core

ENGINES = ["builtin", pytest.param("egg", marks=pytest.mark.egg)]


def pointing(_input, _message, _context, scores, labels, _aux):
    return F.cross_entropy(scores, labels, reduction="none"), {"acc": (scores.argmax(1) == labels).float()}


class OwnGame(nn.Module):
    """The least that an EGG game is. Like EGG's, it logs everything, and its loss's `aux` as it comes."""

    played = 0

    def __init__(self, sender, receiver, loss=pointing):
        super().__init__()
        self.sender, self.receiver, self.loss = sender, receiver, loss

    def forward(self, sender_input, labels, receiver_input=None, aux_input=None):
        OwnGame.played += 1
        message = self.sender(sender_input, aux_input)
        output = self.receiver(message, receiver_input, aux_input)[:, -1]
        loss, aux = self.loss(sender_input, message, receiver_input, output, labels, aux_input)
        return loss.mean(), Interaction(
            sender_input, receiver_input, labels, aux_input, message.detach(), None, None, aux
        )


def stock_game(channel, loss=pointing):
    kind = core.SenderReceiverRnnGS if channel == "gumbel" else core.SenderReceiverRnnReinforce
    return lambda sender, receiver: kind(sender, receiver, loss)


class Keep(Callback):
    def on_epoch_end(self, loss, logs, epoch):
        self.trained = logs

    def on_validation_end(self, loss, logs, epoch):
        self.validated = logs


def learn(game, rounds, n_epochs=1, validation=None, engine="auto", callbacks=()):
    keep, optimiser = Keep(), torch.optim.Adam(game.parameters(), 0.003)
    fit(game, optimiser, rounds, validation, n_epochs=n_epochs, callbacks=[keep, *callbacks], engine=engine)
    return keep
