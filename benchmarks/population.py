"""Time a training step as the population grows: `python -m benchmarks.population`.

The agents are symmetric and stand in a ring, and the step is that of `benchmarks.step`.
"""

import statistics

import torch
from tabulate import tabulate

from benchmarks.step import BATCH, N_FEATURES, Step, race, stepping
from egg_icc import DualRoleAgent, ReferenceGame
from egg_icc.play.pairs import ring
from egg_icc.runs.optimiser import build_optimiser


def step(n_agents: int, pairs_per_step: int | None, arch: str) -> Step:
    agents = [DualRoleAgent(N_FEATURES, hidden=64, arch=arch) for _ in range(n_agents)]
    game = ReferenceGame(agents, ring(n_agents), pairs_per_step=pairs_per_step)
    optimiser = build_optimiser(game.parameters(), "rmsprop", 1e-4, apart=agents if pairs_per_step else ())
    return stepping(lambda: game(*BATCH)[0], optimiser)


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = []
    for arch, pairs in (("transformer", 4), ("rnn", 4), ("transformer", None)):
        few, many = race({str(n_agents): step(n_agents, pairs, arch) for n_agents in (8, 32)}).values()
        ratio = statistics.median(large / small for small, large in zip(few, many, strict=True))
        rows.append([arch, pairs or "all", 1000 * statistics.median(few), 1000 * statistics.median(many), ratio])
    print(tabulate(rows, ["arch", "pairs", "8 agents, ms", "32 agents, ms", "ratio"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
