"""What is shown of a teaching run, and of a sweep over budgets."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from egg_icc.experiments.conditions import CHOSEN, DATA, by_condition, by_seed, setting
from egg_icc.flags import as_flags
from egg_icc.metrics.intervals import estimate
from egg_icc.reporting.page import GREY, embed, figure, legend_above, look
from egg_icc.reporting.run_page import run_page
from egg_icc.runs.game import ResultPlot
from egg_icc.runs.measures import Measure
from egg_icc.runs.run import Run
from egg_icc.runs.settings import CONSTRAINTS

_WAYS = ("listening", "speaking")


def page(run: Run) -> str:
    (learner,) = run.messages().values()
    messages = {"teacher": run.checkpoint["teacher"], "learner": learner}
    own, other = _WAYS if run.config.role == "listener" else _WAYS[::-1]
    template = Path(__file__).parent / "templates" / "teaching.html"
    curves = {own: Measure("acc"), other: Measure("acc_swapped")}
    return run_page(template, run, messages, curves, 1 / run.config.context_size)


def budget_plots(runs: pd.DataFrame) -> list[ResultPlot]:
    """One plot for each set of conditions that differ only in budget, constraint and imitation."""
    alike = defaultdict(list)
    for rows in by_condition(runs):
        names = ["teacher", "role", "arch", *sorted(setting(rows, CHOSEN) - {"budget", "imitation"})]
        alike[as_flags({name: setting(rows, name) for name in names}), setting(rows, DATA)].append(rows)
    plots = []
    for (flags, _), conditions in alike.items():
        some = pd.concat(conditions)
        if some["budget"].nunique() > 1:
            sources = []
            for way in _WAYS:
                with figure() as drawn:
                    legend_above(_draw_budget(drawn.add_subplot(), some, way))
                    sources.append(embed(drawn, f"budget {way}"))
            caption = f"The mean over seeds, with its 95% interval. {flags}"
            plots.append(ResultPlot("Accuracy against budget", sources, caption))
    return plots


def draw_budgets(drawn: Figure, runs: pd.DataFrame) -> None:
    """Both ways, side by side."""
    for axes, way in zip(drawn.subplots(1, 2), _WAYS, strict=True):
        _draw_budget(axes, runs, way)
    drawn.legend(*drawn.axes[0].get_legend_handles_labels(), loc="outside right center")


def _draw_budget(axes: Axes, runs: pd.DataFrame, way: str) -> Axes:
    """A constraint has a colour and a marker, and a weight of imitation has its dashes."""
    constraints = [*CONSTRAINTS]
    imitations = sorted(runs["imitation"].unique())
    budgets = sorted(runs["budget"].unique())
    for (imitation, constraint), line in runs.groupby(["imitation", runs["constraint"].map(constraints.index)]):
        by_budget = {budget: estimate(by_seed(rows, f"test_{way}")) for budget, rows in line.groupby("budget")}
        xs = [*by_budget]
        mean, half, _ = 100 * np.array([*by_budget.values()]).T
        kind = imitations.index(imitation)
        style: Any = look(constraint) | {"linestyle": look(kind)["linestyle"]} | ({"mfc": "white"} if kind % 2 else {})
        label = constraints[constraint] + f", imitation {imitation:g}" * (len(imitations) > 1)
        axes.plot(xs, mean, label=label, **style)
        axes.fill_between(xs, mean - half, mean + half, color=style["color"], alpha=0.1, linewidth=0)
    axes.axhline(100 / setting(runs, "context_size"), color=GREY, linewidth=0.9, linestyle=":")
    axes.set(xlabel="exchanges with the teacher", xscale="log", ylabel=f"test accuracy, {way} (%)", ylim=(0, 102))
    axes.set_xticks(budgets, map(str, budgets))
    axes.minorticks_off()
    return axes
