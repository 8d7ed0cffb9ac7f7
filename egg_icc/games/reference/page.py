"""The page of one run of the reference game."""

from collections.abc import Mapping
from pathlib import Path

from egg_icc.games.reference.scoring import pairings, sampled_rounds, tested_pairs
from egg_icc.reporting.maps import draw_cross_play
from egg_icc.reporting.page import embed, figure
from egg_icc.reporting.run_page import run_page
from egg_icc.runs.agent_run import Run, agent_names
from egg_icc.runs.measures import Measure

_LARGEST_TABLE = 8  # agents; a larger population's cross-play is a picture


def page(run: Run, curves: Mapping[str, Measure]) -> str:
    played, n_agents, ease = pairings(run), len(run.agents), run.result.get("ease_of_teaching")
    with figure() as drawn:  # also where the page has a table, for --figures
        draw_cross_play(drawn.add_subplot(), played)
        cross_play_map = embed(drawn, "cross play")
    return run_page(
        Path(__file__).parent / "templates" / "reference.html",
        run,
        run.messages(),
        curves,
        1 / run.config.context_size,
        agents=agent_names(n_agents),
        cross_play=[[one.accuracy for one in played[by * n_agents :][:n_agents]] for by in range(n_agents)],
        cross_play_map=cross_play_map if n_agents > _LARGEST_TABLE else None,
        sampled_rounds=sampled_rounds(run),
        trained=tested_pairs(run.config),
        ease=ease and _ease(ease["curve"]),
    )


def _ease(curve: list[float]) -> str:
    with figure() as drawn:
        axes = drawn.add_subplot()
        axes.plot(range(1, len(curve) + 1), [100 * share for share in curve])
        axes.set(xlabel="step", ylabel="new listeners' accuracy (%)", ylim=(0, 102))
        return embed(drawn, "ease of teaching")
