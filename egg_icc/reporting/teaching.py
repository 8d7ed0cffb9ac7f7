"""What is shown of a teaching run, and of a sweep over budgets."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from egg_icc.experiments.collecting import Group
from egg_icc.experiments.description import ResultPlot
from egg_icc.metrics.intervals import estimate
from egg_icc.reporting.closing import aligned, intervals_over, last_words, with_interval
from egg_icc.reporting.page import COLOURS, embed, figure
from egg_icc.reporting.run_page import run_page
from egg_icc.settings.flags import as_flags
from egg_icc.settings.recipes import CONSTRAINTS
from egg_icc.settings.reference import CHECKPOINT
from egg_icc.store.files import read_tensors
from egg_icc.training import Run, load_run

_ROWS = {
    "listening": "listening to the teacher",
    "speaking": "speaking to the teacher",
    "teacher": "the teacher with itself",
}
_WAYS = ("listening", "speaking")
_DASHES = ("-", "--", ":", "-.")


def summary(run: Run) -> str:
    config: Any = run.config
    chance = f"{100 * run.result['chance']:.1f}"
    rows = [[name, with_interval(run.result["test"][key]), chance] for key, name in _ROWS.items()]
    table = aligned(rows, ["test accuracy, %", f"among {config.context_size}", "chance"])
    how = as_flags({name: getattr(config, name) for name in ("budget", "role", "constraint", "imitation")})
    return f"{table}\n\n95% intervals over {intervals_over(run.result)}. {last_words(run, f'It learnt with {how}. ')}"


def page(folder: Path) -> str:
    run = load_run(folder)
    config: Any = run.config
    (learner,) = run.messages().values()
    messages = {"teacher": read_tensors(run.folder / CHECKPOINT)["teacher"], "learner": learner}
    ways = _WAYS if config.role == "listener" else (_WAYS[1], _WAYS[0])
    return run_page("teaching.html", run, messages, ways, 1 / config.context_size)


def budget_plots(groups: Sequence[Group]) -> list[ResultPlot]:
    """One plot for each set of groups that differ only in budget, constraint and imitation."""
    alike, plots = defaultdict(list), []
    for group in groups:
        rest = {name: group.settings[name] for name in ("teacher", "role", "arch")} | group.own_settings
        alike[as_flags(rest), group.data].append(group)
    for (flags, _), some in alike.items():
        if len({group.settings["budget"] for group in some}) > 1:
            with figure(10, 3.4) as drawn:
                draw_budgets(drawn, some)
                caption = f"The mean over seeds, with its 95% interval. {flags}"
                plots.append(ResultPlot("Accuracy against budget", embed(drawn), caption))
    return plots


def draw_budgets(drawn: Figure, groups: Sequence[Group]) -> None:
    lines, constraints = defaultdict(list), [*CONSTRAINTS]
    for group in sorted(groups, key=lambda group: group.settings["budget"]):
        lines[constraints.index(group.settings["constraint"]), group.settings["imitation"]].append(group)
    imitations = sorted({imitation for _, imitation in lines})
    budgets = sorted({group.settings["budget"] for group in groups})
    for axes, way in zip(drawn.subplots(1, 2, sharey=True), _WAYS, strict=True):
        for (constraint, imitation), line in sorted(lines.items()):
            mean, half, _ = 100 * np.array([estimate(group.values("test", way, "mean").values()) for group in line]).T
            xs, colour = [group.settings["budget"] for group in line], COLOURS[constraint]
            dash, label = (
                _DASHES[imitations.index(imitation) % 4],
                f"{constraints[constraint]}, imitation {imitation:g}",
            )
            axes.plot(xs, mean, dash, marker="o", markersize=3, color=colour, label=label)
            axes.fill_between(xs, mean - half, mean + half, color=colour, alpha=0.1, linewidth=0)
        axes.axhline(100 / groups[0].settings["context_size"], color="0.6", linewidth=1, linestyle=":")
        axes.set(title=way, xlabel="exchanges with the teacher", xscale="log", ylim=(0, 102))
        axes.set_xticks(budgets, map(str, budgets))
        axes.minorticks_off()
    drawn.axes[0].set_ylabel("test accuracy, %")
    drawn.legend(*drawn.axes[0].get_legend_handles_labels(), loc="outside right center")
