"""Every seed of some conditions as a dot, beside their mean."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from egg_icc.errors import InputError
from egg_icc.experiments.comparisons import Comparison, Sample, paired_seeds, samples_of
from egg_icc.experiments.conditions import CONDITION, DATA, varied
from egg_icc.experiments.labels import in_words, labels_by, row_labels
from egg_icc.experiments.schema import Schema
from egg_icc.metrics.intervals import estimate
from egg_icc.reporting.page import COLOURS, GREY, set_height, wrapped
from egg_icc.runs.measures import Measure

_MOST_ROWS = 200
_MOST_UPRIGHT = 4
_BESIDE = 0.27  # how far the mean stands from its seeds


class Block(NamedTuple):
    """Conditions under one heading."""

    heading: str
    labels: Mapping[int, str]
    """By the condition's number."""


def in_blocks(conditions: pd.DataFrame, schema: Schema) -> tuple[str, list[Block]]:
    """A heading for the rows, and the conditions. Many go under headings, so that a row names only one setting."""
    heading, labels = row_labels(conditions, schema)
    names = varied(conditions, schema)
    inner = max(names, key=lambda name: len({*conditions[name]}), default="")
    others = [name for name in names if name != inner]
    outer = min(
        (labels_by(conditions, schema, others, brief=brief) for brief in (False, True)), key=lambda x: len({*x})
    )
    if len(names) < 2 or len(conditions) < 2 * len({*outer}) or any(conditions[DATA]):
        return heading if len(names) == 1 else "", [Block("", dict(zip(conditions.index, labels, strict=True)))]
    blocks: dict[str, dict[int, str]] = defaultdict(dict)
    labels = labels_by(conditions, schema, [inner], alone=True)
    for condition, above, label in zip(conditions.index, outer, labels, strict=True):
        blocks[above][condition] = label
    return in_words(inner), [Block(above, some) for above, some in blocks.items()]


def draw_comparison(axes: Axes, comparison: Comparison) -> Axes:
    blocks = [
        Block(above, {condition: comparison.labels[condition] for condition in family.conditions})
        for above, family in zip(comparison.contexts["_label"], comparison.families, strict=True)
    ]
    heading = in_words(comparison.by[0]) if len(comparison.by) == 1 else ""
    return draw_seeds(axes, comparison.runs, blocks, heading, comparison.measure, comparison.words, linked=True)


class _Canvas(NamedTuple):
    """Axes on which conditions stand side by side, if they are `upright`, or else in rows."""

    axes: Axes
    upright: bool
    scale: int

    def plot(self, places: Sequence[float], values: Sequence[float], **look: Any) -> None:
        scaled = self.scale * np.array(values, dtype=float)
        self.axes.plot(*((places, scaled) if self.upright else (scaled, places)), **look)

    def value_range(self) -> tuple[float, float]:
        return self.axes.get_ylim() if self.upright else self.axes.get_xlim()


def draw_seeds(
    axes: Axes,
    runs: pd.DataFrame,
    blocks: Sequence[Block],
    heading: str,
    measure: Measure,
    words: str,
    linked: bool = False,
    published: Mapping[int, float | None] | None = None,
) -> Axes:
    """With `linked`, a line joins the runs that are paired. A few conditions stand side by side, and more in rows."""
    labels = [label for block in blocks for label in block.labels.values()]
    if len(labels) > _MOST_ROWS:
        raise InputError(f"a plot has room for {_MOST_ROWS} conditions, not {len(labels):,}; keep fewer of them")
    upright = not blocks[0].heading and len(labels) <= _MOST_UPRIGHT and max(map(len, labels)) <= 48 // len(labels)
    canvas = _Canvas(axes, upright, 100 if measure.percent else 1)
    texts, n_lines = wrapped(labels, 24)
    step = 1.0 if upright else max(1.0, 0.6 * n_lines)
    samples = samples_of(runs, measure.name)

    ticks: list[tuple[int, float]] = []
    end = 0.0
    for block in blocks:
        end += _draw_heading(axes, block.heading, end)
        places = {condition: end + step * number for number, condition in enumerate(block.labels)}
        _draw_block(canvas, places, {condition: samples.get(condition, {}) for condition in places}, linked)
        ticks += places.items()
        end += step * len(places)
    for condition, place in ticks:
        paper = (published or {}).get(condition)
        if paper is not None:
            canvas.plot([place - 0.4, place + 0.4], [paper] * 2, color=COLOURS[1], linewidth=1.8, zorder=1.5)
    _draw_chance(canvas, runs, measure, ticks, step)

    along, across = (axes.yaxis, axes.xaxis) if upright else (axes.xaxis, axes.yaxis)
    if measure.percent and all(0 <= value <= 1 for sample in samples.values() for value, _ in sample.values()):
        low, high = canvas.value_range()
        (axes.set_ylim if upright else axes.set_xlim)(max(low, 0), min(high, 100 + (100 - low) / 50))
    if upright:
        axes.set_xlim(-0.6, end - step + 0.6)
    else:
        axes.set_ylim(end - step + 0.6, -0.6)
    across.set_ticks([place for _, place in ticks], texts)
    across.set_tick_params(length=0)
    across.set_label_text(heading)
    along.set_label_text(wrapped([words], 36)[0][0])
    set_height(axes, 2.3 if upright else 0.6 + 0.23 * end)
    return axes


def _draw_heading(axes: Axes, heading: str, place: float) -> float:
    """Returns the room that it takes."""
    if not heading:
        return 0.0
    (text,), n_lines = wrapped([heading], 36)
    middle = place + 0.25 * n_lines - 0.3
    axes.text(0.01, middle, text, va="center", style="italic", transform=axes.get_yaxis_transform())
    return 0.55 * n_lines + 0.3


def _draw_block(canvas: _Canvas, places: Mapping[int, float], samples: Mapping[int, Sample], linked: bool) -> None:
    # Each seed stands a little apart, so that equal figures all show.
    seeds = sorted({seed for sample in samples.values() for seed in sample})
    first, last = (-0.17, 0.17) if canvas.upright else (-0.28, 0.12)
    offsets = dict(zip(seeds, np.linspace(first, last, len(seeds) + 2)[1:-1], strict=True))

    for pair in itertools.pairwise(places) if linked else ():
        for seed in paired_seeds(samples[pair[0]], samples[pair[1]]):
            ends = [places[condition] + offsets[seed] for condition in pair]
            figures = [samples[condition][seed][0] for condition in pair]
            canvas.plot(ends, figures, color="0.72", linewidth=0.6, zorder=1)
    for number, (condition, place) in enumerate(places.items()):
        dots = [place + offsets[seed] for seed in samples[condition]]
        figures = [figure for figure, _ in samples[condition].values()]
        look = {"marker": "o", "linestyle": "", "markersize": 3.6, "mec": "white", "mew": 0.3, "clip_on": False}
        canvas.plot(dots, figures, color=COLOURS[0], **look)
        mean, half_width, _ = estimate(figures)
        beside = place - _BESIDE if canvas.upright and linked and number == 0 else place + _BESIDE
        canvas.plot([beside] * 2, [mean - half_width, mean + half_width], color="black", linewidth=1.1)
        canvas.plot([beside], [mean], marker="D", color="black", markersize=3.2, clip_on=False)


def _draw_chance(
    canvas: _Canvas, runs: pd.DataFrame, measure: Measure, ticks: Sequence[tuple[int, float]], step: float
) -> None:
    """The measure's own level in each condition. Far below every figure, it would only squeeze them."""
    levels = runs.get(measure.chance) if isinstance(measure.chance, str) else measure.chance
    if levels is None:
        return
    means = pd.Series(levels, runs.index, dtype=float).groupby(runs[CONDITION]).mean()
    low, high = canvas.value_range()
    for condition, place in ticks:
        if canvas.scale * means[condition] > low - (high - low):
            ends = [place - step / 2, place + step / 2]
            canvas.plot(ends, [means[condition]] * 2, color=GREY, linestyle=":", linewidth=0.9)
