"""Shares as a grid of cells: speakers against listeners, and places in a message against attributes."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.metrics.disentanglement import position_map
from egg_icc.metrics.information import column_entropies
from egg_icc.reporting.page import set_height, wrapped
from egg_icc.runs.run import Pairing

MOST_ATTRIBUTES = 20
_MOST_NAMED = 8  # agents


def draw_map(
    axes: Axes, shares: np.ndarray, rows: Sequence[str] | None, words: str, darkest: float = 1.0, label_width: int = 22
) -> Axes:
    """`shares` `[rows, columns]` in one hue, so that grey print loses nothing. Rows without names are numbered."""
    edges = (np.arange(size + 1) - 0.5 for size in shares.shape[::-1])
    cells = axes.pcolormesh(
        *edges, 100 * shares, cmap="Blues", vmin=0, vmax=100 * darkest, rasterized=shares.size > 2500
    )
    axes.set_ylim(len(shares) - 0.5, -0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    if rows is not None:
        labels, n_lines = wrapped(rows, label_width)
        axes.set_yticks(range(len(rows)), labels)
        set_height(axes, max(0.6 + (0.03 + 0.125 * n_lines) * len(rows), 1.7))
    axes.figure.colorbar(cells, ax=axes, label=words, pad=0.03).outline.set_visible(False)
    return axes


def position_shares(items: Items, messages: Mapping[str, Tensor], eos: int | None) -> tuple[list[str], np.ndarray]:
    """The attributes that are told most, and how much of each a position tells: `[speakers, attributes, positions]`."""
    attributes = items.attribute_values()
    names = list(items.attributes)
    maps = np.zeros((len(messages), len(names), max(said.shape[1] for said in messages.values())))
    for shares, said in zip(maps, messages.values(), strict=True):
        told = position_map(attributes, said, eos).T  # narrower if every message ends early
        shares[:, : told.shape[1]] = told
    bits = maps.max(axis=(0, 2)) * column_entropies(attributes.numpy())
    shown = np.sort(np.argsort(-bits, kind="stable")[:MOST_ATTRIBUTES])
    return [names[index] for index in shown], maps[:, shown]


def draw_positions(axes: Axes, speaker: str, names: Sequence[str], shares: np.ndarray, darkest: float) -> Axes:
    draw_map(axes, shares, names, "entropy told (%)", max(darkest, 0.1)).set(xlabel="position", title=who(speaker))
    return axes


def draw_cross_play(axes: Axes, pairings: Sequence[Pairing], words: str = "test accuracy (%)") -> Axes:
    """The pairs that trained together have a frame, or among many agents a dot."""
    places = {name: place for place, name in enumerate(dict.fromkeys(one.speaker for one in pairings))}
    shares = np.full((len(places), len(places)), np.nan)
    is_small = len(places) <= _MOST_NAMED
    for speaker, listener, accuracy, trained in pairings:
        row = places[speaker]
        column = places[listener]
        shares[row, column] = accuracy
        if is_small:
            ink = "white" if accuracy > 0.6 else "black"
            frame = {"boxstyle": "square,pad=0.25", "fill": False, "edgecolor": ink, "linewidth": 0.7}
            text = f"{100 * accuracy:.{int(len(places) < 5)}f}"
            axes.text(column, row, text, color=ink, ha="center", va="center", bbox=frame if trained else None)
    names = [who(name).removeprefix("Agent ") for name in places]
    draw_map(axes, shares, names if is_small else None, words).set(xlabel="listener", ylabel="speaker")
    if is_small:
        axes.set_xticks(range(len(names)), names)
    else:
        dots = [(places[one.listener], places[one.speaker]) for one in pairings if one.trained]
        size = min(4, 60 / len(places))
        axes.plot(*zip(*dots, strict=True), "o", color="white", mec="black", markersize=size, mew=size / 6)
    set_height(axes, 2.6)
    return axes


def who(name: str) -> str:
    return name.replace("_", " ").capitalize()
