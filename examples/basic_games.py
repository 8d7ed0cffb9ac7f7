"""Self-play in EGG's basic games. Needs EGG.

    python examples/basic_games.py --game discri --channel reinforce --weight 1

It also takes EGG's own flags, such as --n_epochs. With --weight 0 the LSTM's swapped direction stays near chance.
"""

import argparse
import sys

import torch
from egg import core
from egg.zoo.basic_games.architectures import RecoReceiver

from egg_icc import DualRoleAgent, SelfPlayGame
from egg_icc.data import Rounds, shapes

N_ATTRIBUTES, N_VALUES, HIDDEN = 3, 5, 32
N_FEATURES = N_ATTRIBUTES * N_VALUES


def reconstruction_loss(_input, _message, _receiver_input, output, labels, _aux_input):
    return core.ReconstructionLoss.reconstruction_loss(output, labels, len(labels), N_ATTRIBUTES, N_VALUES)


def main(params):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", choices=["discri", "reco"], default="discri")
    parser.add_argument("--channel", choices=["gumbel", "reinforce"], default="gumbel")
    parser.add_argument("--arch", choices=["rnn", "transformer"], default="rnn")
    parser.add_argument("--weight", type=float, default=1.0, help="weight of self-play")
    defaults = ["--vocab_size=20", "--max_len=4", "--lr=0.002", "--n_epochs=400", "--random_seed=0"]
    opts = core.init(parser, defaults + params)

    items = shapes(N_VALUES**N_ATTRIBUTES, N_ATTRIBUTES, N_VALUES)
    if opts.game == "discri":
        loss = core.DiscriminationLoss()
        training = Rounds(items.vectors, context_size=5, batch_size=len(items))
        validation = [batch for _ in range(8) for batch in training]
    else:
        loss = reconstruction_loss
        training = validation = [(items.vectors, items.attribute_values())]

    def make_agent():
        head = RecoReceiver(N_FEATURES, HIDDEN) if opts.game == "reco" else None
        sizes = N_FEATURES, opts.vocab_size, opts.max_len, HIDDEN
        return DualRoleAgent(*sizes, opts.arch, sharing="embeddings", channel=opts.channel, head=head)

    def make_game(sender, receiver):
        if opts.channel == "gumbel":
            return core.SenderReceiverRnnGS(sender, receiver, loss)
        return core.SenderReceiverRnnReinforce(sender, receiver, loss, sender_entropy_coeff=0.1)

    game = SelfPlayGame(make_game, [make_agent(), make_agent()], pairs=[(0, 1)], weight=opts.weight)
    trainer = core.Trainer(game, core.build_optimizer(game.parameters()), training, validation_data=validation)
    trainer.validation_freq = 0
    trainer.train(opts.n_epochs)

    aux = trainer.eval()[1].aux
    accuracy = {"trained": aux["acc_0to1"].mean().item(), "swapped": aux["acc_1to0"].mean().item()}
    print(", ".join(f"{direction} {value:.1%}" for direction, value in accuracy.items()))
    return accuracy


if __name__ == "__main__":
    torch.set_num_threads(1)  # the models are too small to gain from more
    main(sys.argv[1:])
