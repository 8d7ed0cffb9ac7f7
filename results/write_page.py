"""Write docs/results.md from the runs in this folder: `python -m results.write_page`."""

import statistics
from collections import Counter

import jinja2
import numpy as np
import pandas as pd

from egg_icc.experiments.conditions import n_collapsed, setting
from egg_icc.flags import as_flags
from egg_icc.games.reference import paper_tables
from egg_icc.games.reference.hypotheses import effects
from egg_icc.games.reference.paper import Cell, Figure, figures
from egg_icc.games.reference.paper_tables import by_cell
from egg_icc.metrics.intervals import estimate
from egg_icc.reporting.formats import markdown
from egg_icc.reporting.page import COLOURS, figure
from egg_icc.reporting.tables import spread
from egg_icc.runs.settings import CONSTRAINTS
from results import beyond, field, positions, recipes, slots
from results.stored import HERE, IMAGES, WAYS, accuracy, all_runs, diagnosed, searched, stored, table

PAGE = HERE.parent / "docs" / "results.md"


def compared() -> list:
    """The paper's figures in Tables 3 and 4, without the controls."""
    return [one for one in figures() if one.table > 2 and not one.is_control]


def side(one: Figure, cells: dict) -> str:
    """Whether our interval lies above the paper's figure, around it or below it."""
    ours = estimate(paper_tables.ours(one, cells))
    return "around" if abs(ours.mean - one.accuracy) <= ours.ci95 else "above" if ours.mean > one.accuracy else "below"


def short_of_the_paper(cells: dict) -> list[str]:
    below = [one for one in figures() if not one.is_control and side(one, cells) == "below"]
    return [f"Table {one.table}, {': '.join(paper_tables.place(one))}" for one in below]


def plot(cells: dict) -> None:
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


def beside_the_paper(number: int, cells: dict) -> str:
    rows: dict[str, list[str]] = {}
    columns = {}
    for one in (one for one in figures() if one.table == number):
        row, column = paper_tables.place(one)
        columns[column] = [column, "paper"]
        rows.setdefault(row, [row]).extend([spread(paper_tables.ours(one, cells)), f"{100 * one.accuracy:.1f}"])
    return table(["", *(name for pair in columns.values() for name in pair)], rows.values())


def winners() -> str:
    """Each row, with its winner and that draw's merit for each constraint."""
    rows = []
    for name, record in sorted(searched().items(), reverse=True):
        if winner := record.get("winner"):
            merits = next(draw for draw in record["draws"] if draw["settings"] == winner)["rungs"][-1]["merits"]
            arch, dataset, _, roles = name.split("_")[2:6]
            row = paper_tables.row_name(Cell(arch, dataset, "symmetric", roles))
            shown = [f"{100 * merits[name]:.1f}" for name in CONSTRAINTS]
            rows.append([row, str(len(record["draws"])), as_flags(winner), *shown])
    return table(["row", "draws", "winner", *CONSTRAINTS], rows)


def collapse(conditions: list[pd.DataFrame]) -> str:
    measures = {
        "gradient at the start": ("start", "speaker_gradient"),
        "information at the start": ("start", "information"),
        "information at the end": ("end", "information"),
        "saturation at the end": ("end", "saturation"),
    }

    varied = ("constraint", "item_scale", "logit_scale")
    conditions = sorted(conditions, key=lambda runs: [setting(runs, name) for name in varied])
    rows = [
        [*(str(setting(runs, name)) for name in varied), str(n_collapsed(runs))]
        + [spread(accuracy(runs, "trained"))]
        + [f"{diagnosed(runs, *keys):.2g}" for keys in measures.values()]
        for runs in conditions
    ]
    header = ["constraint", "item scale", "logit scale", "stuck seeds", "trained", *measures]
    return table(header, rows)


def page() -> str:
    cells = by_cell(all_runs("paper"))
    every = pd.concat(cells.values())
    (n_seeds,) = {len(runs) for runs in cells.values()}
    template = jinja2.Template((HERE / "page.md.jinja").read_text("utf-8"), undefined=jinja2.StrictUndefined)
    return template.render(
        **recipes.tables(),
        **beyond.tables(),
        **slots.tables(),
        **field.tables(),
        **positions.tables(),
        paper={number: beside_the_paper(number, cells) for number in (2, 3, 4)},
        n_seeds=n_seeds,
        n_runs=len(every),
        capped=(every["epochs"] == every["n_epochs"]).sum(),
        shared_alone=markdown(paper_tables.control_table(cells)),
        stuck=sum(n_collapsed(runs) for runs in cells.values()),
        standing=Counter(side(one, cells) for one in compared()),
        short=short_of_the_paper(cells),
        winners=winners(),
        controls=[100 * statistics.mean(paper_tables.ours(one, cells)) for one in figures() if one.is_control],
        hypotheses=markdown(paper_tables.hypothesis_table(cells)),
        effect={(effect.test, effect.constraint): effect for effect in effects(cells)},
        collapse=collapse(stored("collapse")),
    )


if __name__ == "__main__":
    PAGE.write_text(page() + "\n", encoding="utf-8")
    plot(by_cell(all_runs("paper")))
    beyond.plot_budgets()
