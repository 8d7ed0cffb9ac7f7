"""The page of one run of the reference game."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.ticker import MaxNLocator, PercentFormatter
from torch import Tensor

from egg_icc.games.reference.scoring import tested_pairs
from egg_icc.play.evaluation import N_DRAWS, random_rounds, rounds_won
from egg_icc.play.pairs import Pair
from egg_icc.reporting.page import COLOURS, embed, figure
from egg_icc.reporting.run_page import run_page
from egg_icc.runs.agent_run import Run, agent_names
from egg_icc.runs.measures import Measure
from egg_icc.runs.randomness import Stream
from egg_icc.runs.scores import MOST_ITEMS

_LARGEST_TABLE = 8  # agents; a larger population's cross-play is a picture
_MOST_FOR_EVERY_ROUND, _FEWER_ITEMS = 16, 200  # the pairs grow with the square of the agents


def page(run: Run, curves: Mapping[str, Measure]) -> str:
    items, n_draws = run.items.test[:MOST_ITEMS], N_DRAWS
    if is_sampled := len(run.agents) > _MOST_FOR_EVERY_ROUND:
        items, n_draws = items[: max(_FEWER_ITEMS, run.config.context_size)], 1
    cross_play = [_accuracies_of(speaker, run, items, n_draws) for speaker in range(len(run.agents))]
    trained, ease = tested_pairs(run.config), run.result.get("ease_of_teaching")
    return run_page(
        Path(__file__).parent / "templates" / "reference.html",
        run,
        run.messages(),
        curves,
        1 / run.config.context_size,
        agents=agent_names(len(cross_play)),
        cross_play=cross_play,
        cross_play_map=_map(cross_play, trained) if len(cross_play) > _LARGEST_TABLE else None,
        sampled_rounds=len(items) if is_sampled else None,
        trained=trained,
        ease=ease and _ease(ease["curve"]),
    )


def _accuracies_of(speaker: int, run: Run, items: Tensor, n_draws: int) -> list[float]:
    """With each listener. The draws are those that gave the result, so that the matrix agrees with its figures."""
    rng, pairs = Stream.RESULT.numpy(run.config.random_seed), [(speaker, to) for to in range(len(run.agents))]
    draws = [random_rounds(items, run.config.context_size, rng, run.config.twin_distractors) for _ in range(n_draws)]
    return rounds_won(run.agents, pairs, items, draws, run.config.noise).double().mean((0, 2)).tolist()


def _map(cross_play: list[list[float]], trained: list[Pair]) -> str:
    with figure(5, 4.2) as drawn:
        axes = drawn.subplots()
        cells = axes.imshow(cross_play, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        speakers, listeners = zip(*trained, strict=True)
        axes.plot(listeners, speakers, ".", color=COLOURS[1], markersize=min(6, 120 / len(cross_play)))
        axes.set(xlabel="listener", ylabel="speaker")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
        drawn.colorbar(cells, format=PercentFormatter(1))
        return embed(drawn)


def _ease(curve: list[float]) -> str:
    with figure(5, 2.6) as drawn:
        axes = drawn.subplots()
        axes.plot(range(1, len(curve) + 1), curve)
        axes.set(xlabel="step", ylabel="accuracy", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        return embed(drawn)
