"""The page for a sweep: every seed, then the tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from egg_icc.experiments.collecting import collect, unfinished
from egg_icc.reporting.page import COLOURS, embed, figure, render, wrapped
from egg_icc.reporting.tables import LEGEND, by_game, measures_of, sweep_tables
from egg_icc.runs.game import Game, Games
from egg_icc.runs.measures import Group

_ROWS_A_PLOT = 40


def seeds_plot(groups: Sequence[Group], game: Game[Any]) -> str:
    """An image's `src`: each seed as a dot, the published figure as a bar, and chance as a dotted line."""
    shown = [*measures_of(game, groups).items()][:2]
    labels, n_lines = wrapped((group.label for group in groups), 70)
    with figure(10, 0.9 + (0.1 + 0.16 * n_lines) * len(groups)) as drawn:
        panels = drawn.subplots(1, max(len(shown), 1), sharey=True, squeeze=False)[0]
        for axes, colour, (name, measure) in zip(panels, COLOURS, shown, strict=False):
            for row, group in enumerate(groups):
                values = (100 if measure.percent else 1) * np.array(list(group.values(measure.name).values()))
                offsets = np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]  # equal seeds must not hide each other
                axes.plot(values, row + offsets, "o", color=colour, markersize=4, alpha=0.75)
                if (paper := game.published(group.config, name)) is not None:
                    axes.plot(100 * paper, row, "|", color="black", markersize=11)
                for chance in set(group.values("chance").values()) if measure.percent else ():
                    axes.plot([100 * chance] * 2, [row - 0.5, row + 0.5], ":", color="#8a929c", linewidth=1)
            axes.set(title=name, ylim=(len(groups) - 0.5, -0.5))
            if measure.percent:
                axes.set(xlabel="%", xlim=(0, 102))
            axes.set_yticks(range(len(groups)), labels)
            axes.grid(axis="y", color="#eef1f4")
        return embed(drawn)


def sweep_page(folder: Path, games: Games) -> str:
    groups = sorted(collect(folder, games), key=lambda group: group.label)
    plots = [
        seeds_plot(some[start : start + _ROWS_A_PLOT], game)
        for game, some in by_game(groups, games)
        for start in range(0, len(some), _ROWS_A_PLOT)
    ]
    return render(
        "sweep.html",
        name=folder.resolve().name,
        n_runs=sum(len(group.results) for group in groups),
        unfinished=unfinished(folder),
        own_plots=[plot for game, some in by_game(groups, games) for plot in game.plots(some)],
        plots=plots,
        tables=sweep_tables(groups, games),
        legend=LEGEND,
    )
