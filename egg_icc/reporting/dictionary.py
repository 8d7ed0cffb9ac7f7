"""A dictionary on a run's page, and the `lexicon` command."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from egg_icc.metrics.lexicon import Lexicon
from egg_icc.play.evaluation import name_items
from egg_icc.reporting.maps import MOST_ATTRIBUTES, draw_map
from egg_icc.reporting.page import COLOURS, embed, figure, legend_above
from egg_icc.runs.agent_run import Run
from egg_icc.runs.dictionary import PRECISE, DictionaryPlay, dictionary_figures
from egg_icc.runs.scores import MOST_ITEMS

_SHOWN_WORDS, _FOLDED_WORDS, _GLOSSED = 12, 2000, 5


def with_held_out(run: Run, words: Lexicon, speaker: str | None = None) -> pd.DataFrame:
    """The dictionary's table, with each word's `test_count`, `test_precision` and `test_recall`."""
    items = dataclasses.replace(run.items.all, vectors=run.items.with_held_out().test[:MOST_ITEMS])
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
    with figure() as told, figure() as quality:
        draw_words(told.add_subplot(), table)
        draw_quality(quality.add_subplot(), table)
        pictures = [embed(told, "dictionary"), embed(quality, "dictionary quality")]
    return {
        "figures": figures,
        "precise": PRECISE,
        "pictures": pictures,
        "first_words": rows[:_SHOWN_WORDS],
        "other_words": rows[_SHOWN_WORDS:_FOLDED_WORDS],
        "n_left_out": len(rows[_FOLDED_WORDS:]),
        "glossed": _glossed(run, words),
    }


def _glossed(run: Run, words: Lexicon) -> list[dict[str, Any]]:
    """The first test items. Each symbol has its meaning, and whether that is true of the item."""
    rows = run.items.with_held_out().rows_of("test")
    vectors, names = run.items.all.vectors[rows][:_GLOSSED], run.items.all.names[rows]
    glossed = []
    for name, vector, said in zip(names, vectors, name_items(run.agents[0], vectors), strict=False):
        table = words.table_on(dataclasses.replace(run.items.all, vectors=vector[None]), said[None])
        true = set(table["meaning"][table["precision"] == 1])
        glossed.append({"name": name, "words": [(*word, word[1] in true) for word in words.gloss(said[None])[0]]})
    return glossed


def draw_words(axes: Axes, table: pd.DataFrame) -> Axes:
    """Which attribute each symbol tells, and how well. If there is room, each place has a row of its own."""
    table = table.sort_values("place", kind="stable")
    rows = table["attribute"].astype(str)
    placed = rows + ", place " + table["place"].astype(str)
    rows = placed if table["place"].notna().all() and placed.nunique() <= MOST_ATTRIBUTES else rows
    said = table["count"].groupby(rows, sort=False).sum()
    shown = sorted(said.nlargest(MOST_ATTRIBUTES).index)
    best = table["precision"].groupby([rows, table["symbol"]]).max().unstack()
    best = best.loc[shown].dropna(axis="columns", how="all")
    draw_map(axes, best.to_numpy(float), shown, "precision (%)").set_xlabel("symbol")
    ticks = range(0, best.shape[1], -(-best.shape[1] // 7))
    axes.set_xticks(ticks, [str(best.columns[tick]) for tick in ticks])
    return axes


def draw_quality(axes: Axes, table: pd.DataFrame) -> Axes:
    """Each word's precision and recall, beside what shuffled messages give."""
    looks: dict[str, dict[str, Any]] = {
        "": {"marker": "o", "color": COLOURS[0], "markeredgewidth": 0, "alpha": 0.7, "label": "a word", "zorder": 3},
        "shuffled_": {"marker": "x", "color": "0.6", "markeredgewidth": 0.7, "label": "if shuffled"},
    }
    for kind, look in looks.items():
        axes.plot(100 * table[f"{kind}recall"], 100 * table[f"{kind}precision"], linestyle="", markersize=3.5, **look)
    axes.set(xlabel="recall (%)", ylabel="precision (%)", xlim=(-4, 104), ylim=(-4, 104))
    legend_above(axes)
    return axes
