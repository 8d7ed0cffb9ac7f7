"""Dual roles for a stock EGG game, with its own modules, loss and trainer. Needs EGG.

    python examples/dual_roles.py --constraint symmetric --imitation 1

The speaker sees one of 16 items, and the listener must name it. It also takes EGG's own flags, such as --n_epochs.
"""

import argparse
import sys

import torch
import torch.nn.functional as F
from egg import core
from egg.zoo.basic_games.architectures import RecoReceiver, Sender

from egg_icc import with_dual_roles

N_ITEMS = 16
HIDDEN = 64
EMBED_DIM = 10


def loss(_sender_input, _message, _receiver_input, scores, labels, _aux_input):
    return F.cross_entropy(scores, labels, reduction="none"), {"acc": (scores.argmax(1) == labels).float()}


def main(params):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--constraint", default="self-play", help="baseline, self-play, shared or symmetric")
    parser.add_argument("--imitation", type=float, default=1.0)
    opts = core.init(parser, ["--vocab_size=20", "--max_len=3", "--lr=0.005", "--n_epochs=6", *params])

    def make_game():
        sender = core.RnnSenderReinforce(
            Sender(HIDDEN, N_ITEMS), opts.vocab_size, EMBED_DIM, HIDDEN, opts.max_len, cell="gru"
        )
        receiver = core.RnnReceiverDeterministic(
            RecoReceiver(N_ITEMS, HIDDEN), opts.vocab_size, EMBED_DIM, HIDDEN, cell="gru"
        )
        return core.SenderReceiverRnnReinforce(sender, receiver, loss, sender_entropy_coeff=0.3)

    game = with_dual_roles(make_game, opts.constraint, opts.imitation)  # in place of: game = make_game()

    labels = torch.arange(N_ITEMS).repeat(4)
    batch = torch.eye(N_ITEMS)[labels], labels
    core.Trainer(game, core.build_optimizer(game.parameters()), [batch] * 100).train(opts.n_epochs)

    table = game.cross_play([batch])
    print(table[["speaker", "listener", "acc"]].to_string(index=False))
    return table


if __name__ == "__main__":
    torch.set_num_threads(1)  # the models are too small to gain from more
    main(sys.argv[1:])
