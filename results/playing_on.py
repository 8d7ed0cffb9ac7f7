"""Two taught Transformers play on without their teacher: `python -m results.playing_on runs/slots_pupils`.

The first is a run of that sweep. The second gets the same settings and another seed, so it hears other items.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from egg_icc import ReferenceGame, Run, load_run
from egg_icc.data import Rounds, Variants
from egg_icc.engine import LoggingStrategy, fit
from egg_icc.games.teaching import Teaching
from egg_icc.metrics import lexicon
from egg_icc.play.evaluation import name_items, near_rounds_won, rounds_won
from egg_icc.runs.checkpoint import read_checkpoint
from egg_icc.runs.folders import read_config
from results.pack import HERE, write

SEEDS, N_EPOCHS = range(1, 6), 30


def figures(run: Run, agents: list, taught: torch.Tensor) -> dict[str, float]:
    """On the test items. The first agent's dictionary is made anew from the training items."""
    items, values, (n_train, _, n_test) = run.items, run.items.all.attribute_values(), run.items.sizes
    variants, rng = Variants(items.test, [*items.all.attributes.values()], items.all.vectors), np.random.default_rng(0)
    won = near_rounds_won(
        lambda targets, rounds, _: rounds_won(agents, [(0, 1), (1, 0)], targets, [rounds]), variants, 5, rng
    )
    trained, swapped = won.float().mean((0, 2)).tolist()
    said = name_items(agents[0], items.all.vectors)
    return {
        "near_trained": trained,
        "near_swapped": swapped,
        "readability": lexicon(values[:n_train], said[:n_train]).readability_on(values[-n_test:], said[-n_test:]),
        "as_taught": (said == taught)[-n_test:].float().mean().item(),
    }


def play_on(run: Run) -> dict[str, dict[str, float]]:
    seed, items = run.config.random_seed, run.items
    folder = run.folder.parent.with_name("partners") / run.folder.name
    Teaching().run(run.config.changed(random_seed=1000 + seed, out=str(folder), resume=True, quiet=True))
    agents, taught = [*run.agents, *load_run(folder).agents], read_checkpoint(run.folder / "checkpoint.pt")["teacher"]
    before = figures(run, agents, taught)

    variants = Variants(items.train, [*items.all.attributes.values()], torch.cat([items.val, items.test]))
    rounds = Rounds(items.train, batch_size=128, seed=seed, variants=variants, recombine=1.0, near=2)
    noise, logs = torch.Generator().manual_seed(seed), LoggingStrategy.minimal()
    game = ReferenceGame(agents, imitation=0.6, in_batch=True, generator=noise, train_logging_strategy=logs)
    fit(game, torch.optim.Adam(game.parameters(), 0.001), rounds, n_epochs=N_EPOCHS)
    return {"before": before, "after": figures(run, agents, taught)}


def main(sweep: Path) -> None:
    stored = {path.parent: read_config(path.parent).settings for path in sweep.glob("*/result.json")}
    firsts = {one["random_seed"]: f for f, one in stored.items() if one["mixtures"] and one["arch"] == "transformer"}
    write(HERE / "playing_on.json", {}, "seeds", {str(seed): play_on(load_run(firsts[seed])) for seed in SEEDS})


if __name__ == "__main__":
    torch.set_num_threads(1)
    main(Path(sys.argv[1]))
