"""The page of one run of the reference game."""

import dataclasses
from pathlib import Path

import numpy as np
from matplotlib.ticker import PercentFormatter

from egg_icc.play.evaluation import N_DRAWS, random_rounds, rounds_won
from egg_icc.reporting.page import embed, figure
from egg_icc.reporting.run_page import run_page
from egg_icc.training.assembly import tested_pairs
from egg_icc.training.randomness import Stream
from egg_icc.training.run import Run, agent_names, load_run
from egg_icc.training.scoring import MOST_ITEMS

_MOST_LISTENERS, _MOST_SPEAKERS = 8, 4


def page(folder: Path) -> str:
    run = load_run(folder)
    cross_play, ease = _cross_play(run), run.result.get("ease_of_teaching")
    return run_page(
        "reference.html",
        run,
        dataclasses.replace(run, agents=run.agents[:_MOST_SPEAKERS]).messages(),
        ("trained", "swapped"),
        1 / run.config.context_size,
        agents=agent_names(len(cross_play)),
        cross_play=cross_play,
        trained=tested_pairs(run.config),
        ease=ease and _ease(ease["curve"]),
    )


def _cross_play(run: Run) -> list[list[float]]:
    """On the very rounds that gave the result, so that the matrix agrees with the headline figures."""
    agents, items = run.agents[:_MOST_LISTENERS], run.items.test[:MOST_ITEMS]
    rng, pairs = Stream.RESULT.numpy(run.config.random_seed), [(i, j) for i, j in np.ndindex(len(agents), len(agents))]
    draws = [random_rounds(items, run.config.context_size, rng) for _ in range(N_DRAWS)]
    won = rounds_won(agents, pairs, items, draws, run.config.noise)
    return won.double().mean((0, 2)).view(len(agents), -1).tolist()


def _ease(curve: list[float]) -> str:
    with figure(5, 2.6) as drawn:
        axes = drawn.subplots()
        axes.plot(range(1, len(curve) + 1), curve)
        axes.set(xlabel="step", ylabel="accuracy", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        return embed(drawn)
