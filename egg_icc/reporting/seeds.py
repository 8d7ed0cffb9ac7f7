"""Every seed of some conditions as a dot, beside their mean."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from egg_icc.errors import InputError
from egg_icc.experiments.comparisons import Comparison, paired_seeds
from egg_icc.experiments.labels import in_words, labels_by, row_labels, varied
from egg_icc.metrics.intervals import estimate
from egg_icc.reporting.page import COLOURS, GREY, set_height, wrapped
from egg_icc.runs.measures import Group, Measure

_MOST_ROWS, _MOST_UPRIGHT = 200, 4
_BESIDE = 0.27  # how far the mean stands from its seeds


class Block(NamedTuple):
    """Conditions under one heading."""

    heading: str
    groups: Sequence[Group]
    labels: Sequence[str]


def in_blocks(groups: Sequence[Group]) -> tuple[str, list[Block]]:
    """A heading for the rows, and the groups. Many go under headings, so that a row names only one setting."""
    (heading, labels), names = row_labels(groups), varied(groups)
    inner = max(names, key=lambda name: len({group.settings[name] for group in groups}), default="")
    others = [name for name in names if name != inner]
    outer = min((labels_by(groups, others, brief=brief) for brief in (False, True)), key=lambda some: len({*some}))
    if len(names) < 2 or len(groups) < 2 * len({*outer}) or any(group.data for group in groups):
        return heading if len(names) == 1 else "", [Block("", groups, labels)]
    rows = defaultdict(list)
    for group, above, label in zip(groups, outer, labels_by(groups, [inner], alone=True), strict=True):
        rows[above].append((group, label))
    return in_words(inner), [Block(above, *zip(*some, strict=True)) for above, some in rows.items()]


def draw_comparison(axes: Axes, comparison: Comparison) -> Axes:
    labels = comparison.labels
    blocks = [
        Block(labels[one.context], one.conditions, [labels[g] for g in one.conditions]) for one in comparison.families
    ]
    heading = ", ".join(map(in_words, comparison.by)) if len(comparison.by) == 1 else ""
    return draw_seeds(axes, blocks, heading, comparison.measure, comparison.words, linked=True)


def draw_seeds(
    axes: Axes,
    blocks: Sequence[Block],
    heading: str,
    measure: Measure,
    words: str,
    linked: bool = False,
    published: Callable[[Group], float | None] = lambda _: None,
) -> Axes:
    """With `linked`, a line joins the runs that are paired. A few conditions stand side by side, and more in rows."""
    labels = [label for block in blocks for label in block.labels]
    if len(labels) > _MOST_ROWS:
        raise InputError(f"a plot has room for {_MOST_ROWS} conditions, not {len(labels):,}; keep fewer of them")
    upright = not blocks[0].heading and len(labels) <= _MOST_UPRIGHT and max(map(len, labels)) <= 48 // len(labels)
    texts, n_lines = wrapped(labels, 24)
    scale, step = 100 if measure.percent else 1, 1.0 if upright else max(1.0, 0.6 * n_lines)

    def plot(places: Sequence[float], values: Sequence[float], **look: object) -> None:
        points = places, scale * np.array(values, dtype=float)
        axes.plot(*(points if upright else points[::-1]), **look)  # type: ignore[arg-type]

    ticks, place, chances = list[float](), 0.0, []
    for block in blocks:
        if block.heading:
            (text,), height = wrapped([block.heading], 36)
            axes.text(
                0.01,
                place + 0.25 * height - 0.3,
                text,
                va="center",
                style="italic",
                transform=axes.get_yaxis_transform(),
            )
            place += 0.55 * height + 0.3
        values = {group: group.values(measure.name) for group in block.groups}
        seeds = sorted({seed for some in values.values() for seed in some})
        offsets = dict(
            zip(seeds, np.linspace(*(-0.17, 0.17) if upright else (-0.28, 0.12), len(seeds) + 2)[1:-1], strict=True)
        )  # equal seeds must show
        at = {group: place + step * number for number, group in enumerate(block.groups)}
        side = {group: -1 if upright and linked and group is block.groups[0] else 1 for group in block.groups}
        for one, other in itertools.pairwise(block.groups) if linked else ():
            for seed in paired_seeds(one, other, values[one], values[other]):
                ends = [at[one] + offsets[seed], at[other] + offsets[seed]]
                plot(ends, [values[one][seed], values[other][seed]], color="0.72", linewidth=0.6, zorder=1)
        for group, found in values.items():
            mean, half, _ = estimate(found.values())
            dots = [at[group] + offsets[seed] for seed in found], [*found.values()]
            plot(*dots, marker="o", linestyle="", color=COLOURS[0], markersize=3.6, mec="white", mew=0.3, clip_on=False)
            beside = at[group] + side[group] * _BESIDE
            plot([beside] * 2, [mean - half, mean + half], color="black", linewidth=1.1)
            plot([beside], [mean], marker="D", color="black", markersize=3.2, clip_on=False)
            if (paper := published(group)) is not None:
                plot([at[group] - 0.4, at[group] + 0.4], [paper] * 2, color=COLOURS[1], linewidth=1.8, zorder=1.5)
            chances += [(at[group], chance) for chance in {*group.values("chance").values()} if measure.percent]
        ticks += at.values()
        place += step * len(block.groups)

    along, across = (axes.yaxis, axes.xaxis) if upright else (axes.xaxis, axes.yaxis)
    set_range, set_places = (axes.set_ylim, axes.set_xlim) if upright else (axes.set_xlim, axes.set_ylim)
    low, high = axes.get_ylim() if upright else axes.get_xlim()
    for middle, chance in chances:  # far below every figure, it would only squeeze them
        if scale * chance > low - (high - low):
            plot([middle - step / 2, middle + step / 2], [chance] * 2, color=GREY, linestyle=":", linewidth=0.9)
    if measure.percent:
        low, high = axes.get_ylim() if upright else axes.get_xlim()
        is_share = all(0 <= x <= 1 for b in blocks for g in b.groups for x in g.values(measure.name).values())
        set_range(*((max(low, 0), min(high, 100 + (100 - low) / 50)) if is_share else (low, high)))
    set_places(*(-0.6, place - step + 0.6)[:: 1 if upright else -1])
    across.set_ticks(ticks, texts)
    across.set_tick_params(length=0)
    across.set_label_text(heading)
    along.set_label_text(wrapped([words], 36)[0][0])
    set_height(axes, 2.3 if upright else 0.6 + 0.23 * place)
    return axes
