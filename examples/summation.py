"""Self-play in EGG's summation game, whose input is a tuple of sequences and their lengths. Needs EGG.

    python examples/summation.py

The speaker sees a's followed by b's, and the listener must say whether there are as many of each.
"""

import sys

import torch
from egg import core
from egg.zoo.summation.archs import Encoder, Receiver
from torch import nn

from egg_icc import DualRoleAgent, SelfPlayGame

HIDDEN, LONGEST = 32, 4


def batch(size):
    """As the zoo's loader makes them, which no longer runs on current NumPy: the longest first, padded with 0."""
    n_a, equal = torch.randint(1, LONGEST + 1, (size, 1)), torch.rand(size, 1) < 0.5
    n_b = n_a.where(equal, (n_a + torch.randint(LONGEST - 1, (size, 1))) % LONGEST + 1)
    places = torch.arange(2 * LONGEST + 1)
    sequences = torch.where(places < n_a, 1, torch.where(places < n_a + n_b, 2, 0))
    lengths, order = (n_a + n_b + 1).flatten().sort(descending=True)
    return (sequences[order], lengths), equal.flatten().long()[order]


def make_agent():
    # An untrained LSTM encodes all sequences much alike. The norm brings out how they differ.
    encoder = nn.Sequential(Encoder("lstm", embed_dim=8, n_hidden=HIDDEN, vocab_size=3), nn.BatchNorm1d(HIDDEN))
    return DualRoleAgent(
        None, 20, 3, HIDDEN, "rnn", "none", logit_scale=4.0, item_encoder=encoder, head=Receiver(HIDDEN)
    )


def make_game(sender, receiver):
    return core.SenderReceiverRnnGS(sender, receiver, core.DiscriminationLoss())


def accuracy(weight, params):
    opts = core.init(params=["--lr=0.002", "--n_epochs=40", "--random_seed=0", *params])
    game = SelfPlayGame(make_game, [make_agent(), make_agent()], weight=weight)
    training = [batch(opts.batch_size) for _ in range(25)]
    trainer = core.Trainer(game, core.build_optimizer(game.parameters()), training)
    trainer.train(opts.n_epochs)
    aux = trainer.eval([batch(1000)])[1].aux
    return {"trained": aux["acc_0to1"].mean().item(), "swapped": aux["acc_1to0"].mean().item()}


def main(params):
    found = {name: accuracy(weight, params) for name, weight in {"without": 0.0, "with": 1.0}.items()}
    for name, one in found.items():
        print(f"{name} self-play: trained {one['trained']:.1%}, swapped {one['swapped']:.1%}, chance 50%")
    return found


if __name__ == "__main__":
    torch.set_num_threads(1)  # the models are too small to gain from more
    main(sys.argv[1:])
