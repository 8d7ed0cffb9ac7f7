"""Agents that talk about pictures, through an encoder of your own. Runs with or without EGG.

python examples/image_encoder.py
"""

import torch
from torch import nn

from egg_icc import DualRoleAgent, ReferenceGame, cross_play
from egg_icc.data import Rounds
from egg_icc.engine import fit

HIDDEN = 32


def pictures(n):
    """A square of a random colour at a random place, on a noisy ground: [n, 3, 12, 12]."""
    images = 0.1 * torch.randn(n, 3, 12, 12)
    for image, (top, left) in zip(images, torch.randint(8, (n, 2)).tolist(), strict=True):
        image[:, top : top + 5, left : left + 5] = 2 * torch.rand(3, 1, 1) - 1
    return images


def make_agent():
    encoder = nn.Sequential(nn.Conv2d(3, 8, 4, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 3 * 3, HIDDEN))
    return DualRoleAgent(None, vocab_size=20, max_len=3, hidden=HIDDEN, item_encoder=encoder)


def main():
    torch.manual_seed(0)
    agents = [make_agent(), make_agent()]
    game = ReferenceGame(agents, in_batch=True, imitation=0.1)
    fit(game, torch.optim.Adam(game.parameters(), 0.003), Rounds(pictures(1024)), n_epochs=15)

    accuracy = cross_play(agents, pictures(200))
    print(f"on new pictures: trained {accuracy[0, 1]:.1%}, swapped {accuracy[1, 0]:.1%}, chance 20%")
    return accuracy


if __name__ == "__main__":
    torch.set_num_threads(1)  # the models are too small to gain from more
    main()
