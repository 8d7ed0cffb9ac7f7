"""The page for a sweep: every seed, then the tables."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from egg_icc.experiments.collecting import Group, collect, unfinished
from egg_icc.experiments.paper import paper_accuracy
from egg_icc.reporting.page import COLOURS, embed, figure, render
from egg_icc.reporting.tables import LEGEND, sweep_tables

_ROWS_A_PLOT = 40
_PANELS: dict[str, dict[str, tuple[str | int, ...]]] = {
    "reference": {"trained": ("test", "trained", "mean"), "swapped": ("test", "swapped", "mean")},
    "repeated": {"first repetition": ("accuracy", 0), "last repetition": ("accuracy", -1)},
}


def _seeds_plot(groups: Sequence[Group]) -> str:
    panels = _PANELS[groups[0].game]
    with figure(10, 0.9 + 0.26 * len(groups)) as drawn:
        for axes, colour, (name, keys) in zip(drawn.subplots(1, 2, sharey=True), COLOURS, panels.items(), strict=False):
            for row, group in enumerate(groups):
                values = 100 * np.array(list(group.values(*keys).values()))
                offsets = np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]  # equal seeds must not hide each other
                axes.plot(values, row + offsets, "o", color=colour, markersize=4, alpha=0.75)
                if (paper := paper_accuracy(group.cell, name)) is not None:
                    axes.plot(100 * paper, row, "|", color="black", markersize=11)
                for chance in set(group.values("chance").values()):
                    axes.plot([100 * chance] * 2, [row - 0.5, row + 0.5], ":", color="#8a929c", linewidth=1)
            axes.set(title=name, xlabel="accuracy, %", xlim=(0, 102), ylim=(len(groups) - 0.5, -0.5))
            axes.set_yticks(range(len(groups)), [group.label[:90] for group in groups])
            axes.grid(axis="y", color="#eef1f4")
        return embed(drawn)


def sweep_page(folder: Path) -> str:
    groups = sorted(collect(folder), key=lambda group: (group.settings.get("roles", "") == "both", group.label))
    games = [[group for group in groups if group.game == game] for game in _PANELS]
    return render(
        "sweep.html",
        name=folder.resolve().name,
        n_runs=sum(len(group.results) for group in groups),
        unfinished=unfinished(folder),
        plots=[_seeds_plot(some[i : i + _ROWS_A_PLOT]) for some in games for i in range(0, len(some), _ROWS_A_PLOT)],
        tables=sweep_tables(groups),
        legend=LEGEND,
    )
