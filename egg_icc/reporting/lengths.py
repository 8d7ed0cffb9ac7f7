"""The length of messages against the frequency of their items."""

import numpy as np
from matplotlib.axes import Axes

from egg_icc.reporting.page import embed, figure, legend_above
from egg_icc.runs.frequencies import message_lengths
from egg_icc.runs.run import Run

_BINS = 24


def length_plot(run: Run) -> str | None:
    """None unless the items have frequencies and the messages can end."""
    if not (lengths := message_lengths(run)):
        return None
    with figure() as drawn:
        draw_lengths(drawn.add_subplot(), np.asarray(run.items.all.frequencies), lengths)
        return embed(drawn, "lengths")


def draw_lengths(axes: Axes, frequencies: np.ndarray, lengths: dict[str, np.ndarray]) -> Axes:
    """Each point is the mean of some neighbouring ranks, which are the more the rarer they are."""
    order = np.argsort(-frequencies, kind="stable")
    ranks = np.arange(1, len(frequencies) + 1)
    starts = np.unique(np.geomspace(1, len(ranks) + 1, _BINS)[:-1].astype(int)) - 1
    sizes = np.diff([*starts, len(ranks)])
    for name, some in lengths.items():
        look = {"color": "0.4", "linestyle": "--"} if name == "shortest" else {"marker": "o", "markersize": 3}
        label = "the shortest code" if name == "shortest" else name.replace("_", " ").capitalize()
        axes.plot(*(np.add.reduceat(x, starts) / sizes for x in (ranks, some[order])), label=label, **look)
    axes.set(xscale="log", xlabel="frequency rank", ylabel="message length")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    legend_above(axes)
    return axes
