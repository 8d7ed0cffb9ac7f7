"""What is shown of a teaching run, and of a sweep over budgets."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from egg_icc.flags import as_flags
from egg_icc.metrics.intervals import estimate
from egg_icc.reporting.page import GREY, embed, figure, legend_above, look
from egg_icc.reporting.run_page import run_page
from egg_icc.runs.game import ResultPlot
from egg_icc.runs.measures import Group, Measure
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


def budget_plots(groups: Sequence[Group]) -> list[ResultPlot]:
    """One plot for each set of groups that differ only in budget, constraint and imitation."""
    alike, plots = defaultdict(list), []
    for group in groups:
        rest = {name: group.settings[name] for name in ("teacher", "role", "arch")} | group.own_settings
        alike[as_flags(rest), group.data].append(group)
    for (flags, _), some in alike.items():
        if len({group.settings["budget"] for group in some}) > 1:
            sources = []
            for way in _WAYS:
                with figure() as drawn:
                    legend_above(_draw_budget(drawn.add_subplot(), some, way))
                    sources.append(embed(drawn, f"budget {way}"))
            caption = f"The mean over seeds, with its 95% interval. {flags}"
            plots.append(ResultPlot("Accuracy against budget", sources, caption))
    return plots


def draw_budgets(drawn: Figure, groups: Sequence[Group]) -> None:
    """Both ways, side by side."""
    for axes, way in zip(drawn.subplots(1, 2), _WAYS, strict=True):
        _draw_budget(axes, groups, way)
    drawn.legend(*drawn.axes[0].get_legend_handles_labels(), loc="outside right center")


def _draw_budget(axes: Axes, groups: Sequence[Group], way: str) -> Axes:
    """A constraint has a colour and a marker, and a weight of imitation has its dashes."""
    lines, constraints = defaultdict(list), [*CONSTRAINTS]
    for group in sorted(groups, key=lambda group: group.settings["budget"]):
        lines[group.settings["imitation"], constraints.index(group.settings["constraint"])].append(group)
    imitations = sorted({imitation for imitation, _ in lines})
    budgets = sorted({group.settings["budget"] for group in groups})
    for (imitation, constraint), line in sorted(lines.items()):
        mean, half, _ = 100 * np.array([estimate(group.values("test", way, "mean").values()) for group in line]).T
        xs, kind = [group.settings["budget"] for group in line], imitations.index(imitation)
        style: Any = look(constraint) | {"linestyle": look(kind)["linestyle"]} | ({"mfc": "white"} if kind % 2 else {})
        label = constraints[constraint] + f", imitation {imitation:g}" * (len(imitations) > 1)
        axes.plot(xs, mean, label=label, **style)
        axes.fill_between(xs, mean - half, mean + half, color=style["color"], alpha=0.1, linewidth=0)
    axes.axhline(100 / groups[0].settings["context_size"], color=GREY, linewidth=0.9, linestyle=":")
    axes.set(xlabel="exchanges with the teacher", xscale="log", ylabel=f"test accuracy, {way} (%)", ylim=(0, 102))
    axes.set_xticks(budgets, map(str, budgets))
    axes.minorticks_off()
    return axes
