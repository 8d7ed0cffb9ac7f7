"""Learning curves, of one run and over seeds, and the page of a run whose game has none of its own."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from egg_icc.experiments.labels import in_words, measure_words, split_of
from egg_icc.metrics.intervals import estimate
from egg_icc.reporting.page import GREY, embed, figure, legend_above, look, render, wrapped
from egg_icc.runs.folders import read_config, read_log, read_result
from egg_icc.runs.measures import Measure, figures_in, plain_measures

Log = list[dict[str, float]]
_MOST_PANELS = 12
_TRAINING = {"color": "0.6", "zorder": 1}
LANGUAGE = (
    *("topsim", "posdis", "bosdis", "tre_score", "agreement"),
    *("readability", "best_match", "context_independence", "ami"),
)
"""The measures of a language that are at most 1, and so can share a plot."""
_UNBOUNDED = {"entropy": "entropy of messages (bits)", "tre": "tre", "tre_constant_step": "tre with a constant step"}


def logged_curves(logs: Sequence[Log], curves: Mapping[str, Measure]) -> dict[str, Measure]:
    """A game's curves, or else every `aux` in the logs."""
    keys = (key for log in logs for row in log[-20:] for key in row if key.startswith(("train_", "val_")))
    names = [name for key in keys if (name := key.partition("_")[2]) not in ("loss", *LANGUAGE, *_UNBOUNDED)]
    return dict(curves) or {name: Measure(name, percent=False) for name in names}


def log_key(logs: Sequence[Log], name: str) -> str | None:
    """The column for an `aux` or a measure of language: on validation data, if that was logged."""
    keys = (name, f"val_{name}", f"train_{name}")
    return next((key for key in keys if any(key in row for log in logs for row in log)), None)


def learning_curves(log: Log, curves: Mapping[str, Measure], result: Mapping[str, Any]) -> list[str]:
    """Each image's `src`. Shares have one plot together; any other curve, and the loss, has its own."""
    curves = logged_curves([log], curves)
    figures = figures_in(result)
    best_epoch = result.get("best_epoch")
    shares = {label: one for label, one in curves.items() if one.percent}
    others = {label: one for label, one in list(curves.items())[:_MOST_PANELS] if not one.percent}
    others["loss"] = Measure("loss", percent=False)
    plots = []
    if shares:
        lines = {f"validation, {label}": f"val_{one.name}" for label, one in shares.items()}
        lines["training"] = f"train_{next(iter(shares.values())).name}"
        chances = {one.chance_in(figures) for one in shares.values()}
        common_chance = chances.pop() if len(chances) == 1 else None
        plots.append(_run_plot("accuracy", log, lines, "accuracy (%)", best_epoch, 100, common_chance))
    for label, one in others.items():
        lines = {"validation": f"val_{one.name}", "training": f"train_{one.name}"}
        plots.append(_run_plot(label, log, lines, label, best_epoch, chance=one.chance_in(figures)))
    return [plot for plot in plots if plot]


def with_chance(curves: Mapping[str, Measure], chance: float | None) -> dict[str, Measure]:
    """For curves that are all the same task, in different directions."""
    return {label: one._replace(chance=chance) for label, one in curves.items()}


def language_curves(log: Log, best_epoch: int | None) -> list[str]:
    """Each image's `src`, if the language was measured during training."""
    lines = {in_words(name): log_key([log], name) for name in LANGUAGE}
    plots = [_run_plot("language", log, lines, "measure of the language", best_epoch)]
    plots += [_run_plot(name, log, {"": log_key([log], name)}, words, best_epoch) for name, words in _UNBOUNDED.items()]
    return [plot for plot in plots if plot]


def _run_plot(
    name: str,
    log: Log,
    lines: Mapping[str, str | None],
    words: str,
    best_epoch: int | None,
    scale: int = 1,
    chance: float | None = None,
) -> str | None:
    points = {
        label: [(row["epoch"], scale * row[key]) for row in log if key in row] for label, key in lines.items() if key
    }
    if not any(points.values()):
        return None
    with figure() as drawn:
        axes = drawn.add_subplot()
        for number, (label, some) in enumerate((label, some) for label, some in points.items() if some):
            style: Any = _TRAINING if label == "training" and len(some) > 1 else look(number, len(some))
            axes.plot(*zip(*some, strict=True), label=label, **style)
        if isinstance(best_epoch, int) and best_epoch < log[-1]["epoch"]:
            axes.axvline(best_epoch, color=GREY, linewidth=0.7, linestyle=(0, (6, 3)), label="weights kept")
        _finish(axes, words, scale == 100, chance)
        return embed(drawn, name)


def _finish(axes: Axes, words: str, percent: bool, chance: float | None) -> None:
    if chance is not None:
        axes.axhline(100 * chance if percent else chance, color=GREY, linewidth=0.9, linestyle=":", label="chance")
    axes.set(xlabel="epoch", ylabel=wrapped([words], 27)[0][0])
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    if percent:
        axes.set_ylim(0, 102)
    legend_above(axes)


def curve_words(key: str, curves: Mapping[str, Measure], quantity: str, runs: pd.DataFrame) -> tuple[str, bool]:
    """For a column of these runs' logs: its words, and whether it is a share."""
    name = key.partition("_")[2] if key.startswith(("train_", "val_")) else key
    label = next((label for label, one in curves.items() if one.name == name), None)
    percent = label is not None and curves[label].percent
    label = label or _UNBOUNDED.get(name) or in_words(name)
    return measure_words(label, Measure(key, percent), quantity, split_of(key, runs)), percent


def draw_mean_curves(axes: Axes, logs: Mapping[str, Sequence[Log]], key: str, words: str, percent: bool) -> Axes:
    """For each label, the mean over its seeds' logs, with its 95% interval.

    It has only the epochs that all of them have. Beyond those, the mean would jump as seeds stop early.
    """
    for number, (label, some) in enumerate(logs.items()):
        seeds = [values for log in some if (values := {row["epoch"]: row[key] for row in log if key in row})]
        if epochs := sorted(set.intersection(*map(set, seeds))) if seeds else []:
            found = [estimate(values[epoch] for values in seeds)[:2] for epoch in epochs]
            mean, half = (100 if percent else 1) * np.array(found).T
            (line,) = axes.plot(epochs, mean, label=label, **look(number, len(epochs)))
            axes.fill_between(epochs, mean - half, mean + half, color=line.get_color(), alpha=0.18, linewidth=0)
    _finish(axes, words, percent, None)
    return axes


def plain_page(folder: Path, measures: Mapping[str, Measure], curves: Mapping[str, Measure]) -> str:
    """It needs only the run's settings, log and result."""
    stored = read_config(folder)
    result = read_result(folder)
    log = read_log(folder)
    figures = {name: value for name, value in figures_in(result).items() if type(value) in (int, float)}
    shown = {label: one for label, one in (measures or plain_measures([figures])).items() if one.name in figures}
    return render(
        "plain.html",
        name=folder.resolve().name,
        stored=stored,
        result=result,
        tiles={label: one.text(figures[one.name]) for label, one in [*shown.items()][:_MOST_PANELS]},
        figures=figures,
        curves=learning_curves(log, curves, result),
        language_curves=language_curves(log, result.get("best_epoch")),
    )
