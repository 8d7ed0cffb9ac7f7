"""The page of one run of the reference game."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from egg_icc.games.reference.population import distances, tested_pairs
from egg_icc.games.reference.scoring import dictionary_play, pairings, sampled_rounds
from egg_icc.games.reference.summary import by_chooser
from egg_icc.reporting.maps import draw_cross_play
from egg_icc.reporting.page import embed, figure, legend_above, look
from egg_icc.reporting.run_page import run_page
from egg_icc.runs.measures import Measure
from egg_icc.runs.run import Run, agent_names

_LARGEST_TABLE = 8  # agents; a larger population's cross-play is a picture
_MOST_TICKS = 12


def page(run: Run, curves: Mapping[str, Measure]) -> str:
    played = pairings(run)
    n_agents = len(run.agents)
    ease = run.result.get("ease_of_teaching")
    choices = by_chooser(run.result["test"]) if run.result.get("test", {}).get("pragmatic") else None
    with figure() as drawn:  # also where the page has a table, for --figures
        draw_cross_play(drawn.add_subplot(), played)
        cross_play_map = embed(drawn, "cross play")
    return run_page(
        Path(__file__).parent / "templates" / "reference.html",
        run,
        run.messages(),
        curves,
        1 / run.config.context_size,
        dictionary_play(run.config),
        agents=agent_names(n_agents),
        cross_play=[[one.accuracy for one in played[by * n_agents :][:n_agents]] for by in range(n_agents)],
        cross_play_map=cross_play_map if n_agents > _LARGEST_TABLE else None,
        sampled_rounds=sampled_rounds(run),
        trained=tested_pairs(run),
        graph=_graph(run),
        distances=_distance_plot(run) if run.result.get("test", {}).get("never_met") else None,
        ease=ease and _ease(ease["curve"]),
        choices=choices,
        choices_plot=choices and _choices_plot(choices),
    )


def _graph(run: Run) -> dict[str, Any]:
    """Which agents never met. The counts are of unordered pairs."""
    unmet = distances(run) > 1
    return {"unmet": unmet, "n_unmet": unmet.sum() // 2, "n_pairs": math.comb(len(unmet), 2)}


def _distance_plot(run: Run) -> str:
    figures = run.result["test"]["by_distance"]
    mean, low, high = 100 * np.array([[one["mean"], one["low"], one["high"]] for one in figures.values()]).T
    every = math.ceil(len(figures) / _MOST_TICKS)
    with figure() as drawn:
        axes = drawn.add_subplot()
        axes.errorbar(range(len(figures)), mean, (mean - low, high - mean), fmt="o", capsize=2)
        axes.axhline(100 * run.result["chance"], color="grey", linestyle=":", linewidth=1)
        axes.set_xticks(range(0, len(figures), every), [*figures][::every])
        axes.set(xlabel="links between two agents", ylabel="test accuracy (%)", ylim=(0, 104))
        axes.margins(x=0.1)
        return embed(drawn, "distance")


def _choices_plot(choices: Mapping[str, Any]) -> str:
    places = np.arange(len(choices))
    with figure() as drawn:
        axes = drawn.add_subplot()
        for number, direction in enumerate(("trained", "swapped")):
            figures = [one["near"][direction] for one in choices.values()]
            mean, low, high = 100 * np.array([[one["mean"], one["low"], one["high"]] for one in figures]).T
            beside = places + 0.2 * number - 0.1
            style: dict[str, Any] = look(number) | {"linestyle": ""}
            axes.plot(beside, mean, label=direction, **style)
            axes.vlines(beside, low, high, color=style["color"], linewidth=1)
        axes.set_xticks(places, [label.replace(" ", "\n") for label in choices])
        axes.set(ylabel="test accuracy, near (%)", ylim=(0, 104), xlim=(-0.5, len(places) - 0.5))
        legend_above(axes)
        return embed(drawn, "pragmatic")


def _ease(curve: list[float]) -> str:
    with figure() as drawn:
        axes = drawn.add_subplot()
        axes.plot(range(1, len(curve) + 1), [100 * share for share in curve])
        axes.set(xlabel="step", ylabel="new listeners' accuracy (%)", ylim=(0, 102))
        return embed(drawn, "ease of teaching")
