"""Self-play in EGG's Gumbel game, through a channel that garbles symbols. Needs EGG.

python examples/noisy_channel.py
"""

import sys
from dataclasses import replace

import torch
from egg import core

from egg_icc import DualRoleAgent, SelfPlayGame
from egg_icc.data import Rounds, shapes

NOISE = 0.1


class NoisyAgent(DualRoleAgent):
    """Each symbol may be replaced by a random one. The listener hears that, and the gradient passes through."""

    def speak(self, items, aux_input=None, **options):
        said = super().speak(items, aux_input, **options)
        garbled = torch.rand(said.symbols.shape, device=said.symbols.device) < NOISE
        return replace(said, symbols=torch.randint_like(said.symbols, self.vocab_size).where(garbled, said.symbols))


def make_game(sender, receiver):
    return core.SenderReceiverRnnGS(sender, receiver, core.DiscriminationLoss())


def accuracy(weight, params):
    opts = core.init(params=["--lr=0.002", "--n_epochs=300", "--random_seed=0", *params])
    rounds = Rounds(shapes(125, n_attributes=3, n_values=5).vectors, batch_size=125)
    game = SelfPlayGame(make_game, [NoisyAgent(15, 20, 4, 32, "rnn", "embeddings") for _ in range(2)], weight=weight)
    trainer = core.Trainer(game, core.build_optimizer(game.parameters()), rounds)
    trainer.train(opts.n_epochs)
    aux = trainer.eval([batch for _ in range(8) for batch in rounds])[1].aux
    return {"trained": aux["acc_0to1"].mean().item(), "swapped": aux["acc_1to0"].mean().item()}


def main(params):
    found = {name: accuracy(weight, params) for name, weight in {"without": 0.0, "with": 1.0}.items()}
    for name, one in found.items():
        print(f"{name} self-play: trained {one['trained']:.1%}, swapped {one['swapped']:.1%}, chance 20%")
    return found


if __name__ == "__main__":
    torch.set_num_threads(1)  # the models are too small to gain from more
    main(sys.argv[1:])
