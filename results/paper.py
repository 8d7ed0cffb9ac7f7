"""The page's tables and plot for the internal-consistency paper."""

from collections import Counter

import numpy as np
import pandas as pd

from egg_icc.experiments.conditions import n_collapsed
from egg_icc.games.reference import paper_tables
from egg_icc.games.reference.hypotheses import HYPOTHESES, effects
from egg_icc.games.reference.paper import CONTROL, Cell, Figure, figures, paper_accuracy
from egg_icc.games.reference.paper_tables import Cells, by_cell
from egg_icc.metrics.intervals import estimate
from egg_icc.reporting.page import COLOURS, figure
from egg_icc.reporting.tables import spread
from results.stored import IMAGES, WAYS, all_runs, figure_of, percent, table


def _compared() -> list[Figure]:
    """The paper's figures in Tables 3 and 4, without the controls."""
    return [one for one in figures() if one.table > 2 and not one.is_control]


def _side(one: Figure, cells: Cells) -> str:
    """Whether our interval lies above the paper's figure, around it or below it."""
    ours = estimate(paper_tables.ours(one, cells))
    return "around" if abs(ours.mean - one.accuracy) <= ours.ci95 else "above" if ours.mean > one.accuracy else "below"


def plot_seeds() -> None:
    cells = by_cell(all_runs("paper"))
    with figure(10, 5.5) as drawn:
        for axes, way, colour in zip(drawn.subplots(1, 2), WAYS, COLOURS, strict=False):
            shown = [one for one in figures() if one.table > 2 and one.direction == way]
            for row, one in enumerate(shown):
                seeds = 100 * np.array(paper_tables.ours(one, cells))
                axes.plot(seeds, row + np.linspace(-0.2, 0.2, len(seeds)), "o", color=colour, markersize=4, alpha=0.75)
                axes.plot(100 * one.accuracy, row, "|", color="black", markersize=11)
            axes.set(title=way, xlabel="test accuracy, %", xlim=(0, 102), ylim=(len(shown) - 0.5, -0.5))
            axes.set_yticks(range(len(shown)), [": ".join(paper_tables.place(one)) for one in shown])
            axes.grid(axis="y", color="#eef1f4")
        drawn.savefig(IMAGES / "seeds.png", dpi=100)


def _beside_the_paper(number: int, cells: Cells) -> str:
    rows: dict[str, dict[str, str]] = {}
    for one in figures():
        if one.table == number:
            row, column = paper_tables.place(one)
            rows.setdefault(row, {})[column] = f"{spread(paper_tables.ours(one, cells))} ({100 * one.accuracy:.1f})"
    header = ["", *next(iter(rows.values()))]
    return table(header, ([row, *columns.values()] for row, columns in rows.items()))


def _hypotheses(cells: Cells) -> str:
    """A gain whose interval lies above 0 is bold."""
    rows: dict[str, list[str]] = {}
    for effect in effects(cells):
        points = round(100 * effect.gain.mean, 1) or 0.0  # never -0.0
        gain = f"{points:.1f} ± {100 * effect.gain.ci95:.1f}"
        row = rows.setdefault(effect.constraint, [effect.constraint])
        row.append(f"__{gain}__" if effect.verdict == "holds" else gain)
    return table(["constraint", *HYPOTHESES.values()], rows.values())


def _headline(cells: Cells) -> dict[str, list[str]]:
    """The paper's figure and ours, for the cell that has the command's defaults."""
    cell = Cell("transformer", "shapes", "symmetric", "one")
    return {way: [f"{100 * paper_accuracy(cell, way):.1f}", percent(cells[cell], "test", way)] for way in WAYS}


def tables() -> dict[str, object]:
    cells = by_cell(all_runs("paper"))
    every = pd.concat(cells.values())
    shared_alone = [
        figure_of(runs, "test_swapped").mean() for cell, runs in cells.items() if cell.constraint == CONTROL
    ]
    return {
        "paper": {number: _beside_the_paper(number, cells) for number in (2, 3, 4)},
        "headline": _headline(cells),
        "hypotheses": _hypotheses(cells),
        "n_runs": len(every),
        "capped": (every["epochs"] == every["n_epochs"]).sum(),
        "stuck": sum(n_collapsed(runs) for runs in cells.values()),
        "standing": Counter(_side(one, cells) for one in _compared()),
        "shared_alone_swapped": shared_alone,
    }
