"""An architecture of your own. Runs with or without EGG.

python examples/own_network.py
"""

import torch
import torch.nn.functional as F
from torch import nn

from egg_icc import DualRoleAgent, Network, ReferenceGame, cross_play
from egg_icc.data import Rounds, shapes
from egg_icc.engine import fit


class Sums(Network):
    """A listener adds up the symbols, each turned by its place. A speaker says what that sum lacks of the item."""

    def __init__(self, settings):
        super().__init__(settings)
        self.turns = nn.ModuleList(nn.Linear(settings.hidden, settings.hidden) for _ in range(settings.max_len))

    def begin(self, item):
        return self.output(item, place=0)

    def advance(self, memory, symbol):
        lacking, place = memory
        return self.output(lacking - self.turns[place](symbol), place + 1)

    def output(self, lacking, place):
        return F.layer_norm(lacking @ self.turns[place].weight, lacking.shape[1:]), (lacking, place)

    def encode(self, message):
        return sum(turn(symbol) for turn, symbol in zip(self.turns, message, strict=False))


def main():
    torch.manual_seed(0)
    seen, new = shapes(600, n_attributes=4, n_values=6).vectors.split([500, 100])
    agents = [DualRoleAgent(seen.shape[1], vocab_size=20, max_len=4, hidden=32, arch=Sums) for _ in range(2)]
    game = ReferenceGame(agents)
    fit(game, torch.optim.Adam(game.parameters(), 0.003), Rounds(seen), n_epochs=20)

    accuracy = cross_play(agents, new, context_size=50)
    print(f"on new items: trained {accuracy[0, 1]:.1%}, swapped {accuracy[1, 0]:.1%}, chance 2%")
    return accuracy


if __name__ == "__main__":
    torch.set_num_threads(1)  # the models are too small to gain from more
    main()
