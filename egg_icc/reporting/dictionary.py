"""A dictionary on a run's page, and the `lexicon` command."""

import dataclasses
import warnings
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from egg_icc.metrics.lexicon import Lexicon
from egg_icc.play.evaluation import name_items
from egg_icc.reporting.page import embed, figure, wrapped
from egg_icc.runs.agent_run import Run
from egg_icc.runs.dictionary import PRECISE, DictionaryPlay, dictionary_figures
from egg_icc.runs.scores import MOST_ITEMS

_COLOURS = np.array([*colormaps["tab10"]([0, 1, 2, 3, 4, 5, 6, 8, 9]), to_rgba("navy")])  # grey is for the others
_OTHERS = to_rgba("0.4")
_SHOWN_WORDS, _FOLDED_WORDS, _GLOSSED = 12, 2000, 5


def with_held_out(run: Run, words: Lexicon, speaker: str | None = None) -> pd.DataFrame:
    """The dictionary's table, with each word's `test_count`, `test_precision` and `test_recall`."""
    items = dataclasses.replace(run.items.all, vectors=run.items.test[:MOST_ITEMS])
    tested = words.table_on(items, name_items(run.agent(speaker), items.vectors))
    return words.table.join(tested[["count", "precision", "recall"]].add_prefix("test_"))


def dictionary_section(run: Run, play: DictionaryPlay) -> dict[str, Any]:
    """What `dictionary.html` shows, of the first agent."""
    figures = run.result.get("dictionary") or dictionary_figures(run, play)
    if not figures.get("words"):
        return {"figures": figures}
    words = run.lexicon()
    table = with_held_out(run, words)
    best = table.iloc[np.argsort(-(table["precision"] * table["recall"]).to_numpy(), kind="stable")]
    rows = best.astype(object).where(best.notna(), None).to_dict("records")
    with figure(10, 3.6) as drawn, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        draw_dictionary(drawn, table, run.agents[0].vocab_size, run.agents[0].max_len)
        picture = embed(drawn)
    return {
        "figures": figures,
        "precise": PRECISE,
        "picture": picture,
        "first_words": rows[:_SHOWN_WORDS],
        "other_words": rows[_SHOWN_WORDS:_FOLDED_WORDS],
        "n_left_out": len(rows[_FOLDED_WORDS:]),
        "glossed": _glossed(run, words),
    }


def _glossed(run: Run, words: Lexicon) -> list[dict[str, Any]]:
    """The first test items. Each symbol has its meaning, and whether that is true of the item."""
    vectors, names = run.items.test[:_GLOSSED], run.items.all.names[-len(run.items.test) :]
    glossed = []
    for name, vector, said in zip(names, vectors, name_items(run.agents[0], vectors), strict=False):
        table = words.table_on(dataclasses.replace(run.items.all, vectors=vector[None]), said[None])
        true = set(table["meaning"][table["precision"] == 1])
        glossed.append({"name": name, "words": [(*word, word[1] in true) for word in words.gloss(said[None])[0]]})
    return glossed


def draw_dictionary(drawn: Figure, table: pd.DataFrame, vocab_size: int, max_len: int) -> None:
    """Which attribute each word tells, and how well."""
    told = table.groupby("attribute", sort=False)["count"].sum()
    named = told.index[told.index.isin(told.nlargest(len(_COLOURS)).index)]
    colour_of = dict(zip(named, _COLOURS, strict=False))
    colours = np.array([colour_of.get(name, _OTHERS) for name in table["attribute"]])
    grid, quality = drawn.subplots(1, 2, width_ratios=(2.6, 1))
    _draw_words(grid, table, colours, vocab_size, max_len)
    quality.scatter(table["shuffled_recall"], table["shuffled_precision"], 12, "0.75", marker="x", linewidths=0.8)
    quality.scatter(table["recall"], table["precision"], 16, colours, alpha=0.7, linewidths=0)
    quality.set(title="Each word, and × if shuffled", xlabel="recall", ylabel="precision")
    quality.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    for axis in (quality.xaxis, quality.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    labels = [*wrapped(named, 32)[0], *["others"] * (len(told) > len(named))]
    patches = [Patch(color=colour) for colour in (*colour_of.values(), _OTHERS)][: len(labels)]
    drawn.legend(patches, labels, loc="outside lower center", ncols=11 if max(map(len, labels)) < 7 else 4)


def _draw_words(axes: Axes, table: pd.DataFrame, colours: np.ndarray, vocab_size: int, max_len: int) -> None:
    placed = table["place"].notna().all()
    cells, places = np.zeros((max_len if placed else 1, vocab_size, 4)), table["place"].fillna(0).to_numpy(int)
    cells[places, table["symbol"]] = np.column_stack([colours[:, :3], 0.15 + 0.85 * table["precision"]])
    axes.imshow(cells, aspect="auto", interpolation="none")
    axes.set(title="The attribute that each word tells", xlabel="symbol", ylabel="place" if placed else "anywhere")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if not placed:
        axes.set_yticks([])
