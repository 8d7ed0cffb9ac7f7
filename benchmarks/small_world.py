"""Why LSTM agents stall on 8 by 8 items, for docs/reference-game.md: `python -m benchmarks.small_world`."""

import torch

from egg_icc import DualRoleAgent, ReferenceGame, cross_play, engine
from egg_icc.data import Rounds, shapes
from egg_icc.metrics.intervals import estimate

ITEMS = shapes(64, n_attributes=2, n_values=8).vectors
CANDIDATES, SEEDS = 15, range(1, 6)


def play(seed: int, logit_scale: float, score_scale: float) -> tuple[float, int]:
    """Accuracy on the training items after 600 steps, and the number of distinct messages for them."""
    torch.manual_seed(seed)
    agents = [DualRoleAgent(16, 10, 2, 64, "rnn", logit_scale=logit_scale, score_scale=score_scale) for _ in range(2)]
    game = ReferenceGame(agents)
    engine.fit(game, torch.optim.Adam(game.parameters(), 0.003), Rounds(ITEMS, CANDIDATES, seed=seed), n_epochs=600)
    messages = agents[0].eval().speak(ITEMS).symbols
    return float(cross_play(agents, ITEMS, CANDIDATES)[0, 1]), len(messages.unique(dim=0))


if __name__ == "__main__":
    torch.set_num_threads(1)
    for scales in ((8, 4), (8, 1), (2, 4), (1, 1)):
        accuracy, distinct = (estimate(values) for values in zip(*(play(seed, *scales) for seed in SEEDS), strict=True))
        print(
            f"logit and score scales {scales}: {accuracy.mean:.1%} ± {accuracy.ci95:.1%}, {distinct.mean:.0f} messages"
        )
