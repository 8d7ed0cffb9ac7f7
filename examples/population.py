"""Four agents in a ring, and how well each understands each. Runs with or without EGG.

    python examples/population.py

Each agent speaks only to the next, so eight of the sixteen pairings have never met in those roles.
"""

import torch
from tabulate import tabulate

from egg_icc import DualRoleAgent, ReferenceGame, cross_play
from egg_icc.data import Rounds, shapes
from egg_icc.engine import fit

N_AGENTS = 4


def main():
    torch.manual_seed(0)
    seen, new = shapes(600, n_attributes=4, n_values=6).vectors.split([500, 100])
    agents = [DualRoleAgent(seen.shape[1], vocab_size=20, max_len=4, hidden=32) for _ in range(N_AGENTS)]
    ring = [(agent, (agent + 1) % N_AGENTS) for agent in range(N_AGENTS)]
    game = ReferenceGame(agents, pairs=ring, self_play=1.0)
    fit(game, torch.optim.Adam(game.parameters(), 0.003), Rounds(seen), n_epochs=60)

    accuracy = cross_play(agents, new)
    rows = [[f"{speaker} speaks", *row] for speaker, row in enumerate(accuracy.tolist())]
    print(tabulate(rows, [f"{listener} listens" for listener in range(N_AGENTS)], floatfmt=".0%"))
    return accuracy


if __name__ == "__main__":
    torch.set_num_threads(1)  # the models are too small to gain from more
    main()
