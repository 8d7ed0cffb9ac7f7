"""Learning curves, and the page of a run whose game has none of its own."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from egg_icc.reporting.page import COLOURS, embed, figure, render
from egg_icc.runs.folders import read_config, read_log, read_result
from egg_icc.runs.measures import Measure, figures_in, plain_measures

_Log = list[dict[str, float]]
_PANELS_IN_A_ROW, _MOST_PANELS = 3, 12


def learning_curves(log: _Log, curves: Mapping[str, Measure], chance: float | None, best_epoch: int | None) -> str:
    """An image's `src`. Shares have one panel together; any other curve, and the loss, has its own."""
    logged = [key.partition("_")[2] for row in log[-20:] for key in row if key.startswith(("train_", "val_"))]
    curves = curves or {name: Measure(name, percent=False) for name in logged if name != "loss"}
    shares = {label: one.name for label, one in curves.items() if one.percent}
    others = {label: one.name for label, one in [*curves.items()][:_MOST_PANELS] if not one.percent} | {"Loss": "loss"}
    n_panels = bool(shares) + len(others)
    n_rows = -(-n_panels // _PANELS_IN_A_ROW)
    with figure(10, 2.8 * n_rows) as drawn:
        panels = (drawn.add_subplot(n_rows, min(n_panels, _PANELS_IN_A_ROW), place) for place in itertools.count(1))
        if shares:
            axes = next(panels)
            if chance is not None:
                axes.axhline(chance, color="0.6", linewidth=1, linestyle=":", label="chance")
            _draw(axes, log, {f"validation, {label}": name for label, name in shares.items()}, best_epoch)
            axes.set(title="Accuracy", ylim=(0, 1.02))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        for (label, name), axes in zip(others.items(), panels, strict=False):
            _draw(axes, log, {"validation": name}, best_epoch)
            axes.set_title(label)
        return embed(drawn)


def _draw(axes: Axes, log: _Log, names: Mapping[str, str], best_epoch: int | None) -> None:
    """Each name on validation data, and the first in training too."""
    lines = [("training", f"train_{next(iter(names.values()))}", "0.65")]
    lines += [(label, f"val_{name}", one) for (label, name), one in zip(names.items(), itertools.cycle(COLOURS))]
    for label, key, colour in lines:
        if points := [(row["epoch"], row[key]) for row in log if key in row]:
            axes.plot(*zip(*points, strict=True), label=label, color=colour, marker="o" if len(points) < 10 else "")
    if isinstance(best_epoch, int) and best_epoch < log[-1]["epoch"]:
        axes.axvline(best_epoch, color="0.6", linewidth=1, linestyle="--", label="weights kept")
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if axes.lines:
        axes.legend()


def plain_page(folder: Path, measures: Mapping[str, Measure], curves: Mapping[str, Measure]) -> str:
    """It needs only the run's settings, log and result."""
    stored, result, log = read_config(folder), read_result(folder), read_log(folder)
    figures = {name: value for name, value in figures_in(result).items() if type(value) in (int, float)}
    shown = {label: one for label, one in (measures or plain_measures([figures])).items() if one.name in figures}
    return render(
        "plain.html",
        name=folder.resolve().name,
        stored=stored,
        result=result,
        tiles={label: one.text(figures[one.name]) for label, one in [*shown.items()][:_MOST_PANELS]},
        figures=figures,
        curves=learning_curves(log, curves, figures.get("chance"), result.get("best_epoch")) if log else None,
    )
