"""A dictionary on a run's page, and the `lexicon` command."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from egg_icc.metrics.lexicon import Lexicon
from egg_icc.reporting.maps import draw_map
from egg_icc.reporting.page import COLOURS, embed, figure, legend_above, set_height
from egg_icc.reporting.thumbnails import of_items
from egg_icc.runs.dictionary import PRECISE, DictionaryPlay, dictionary_figures
from egg_icc.runs.run import Run
from egg_icc.runs.scores import MOST_ITEMS

_MOST_WORDS = 5000
_DRAWN_WORDS = 12
_TICKS_INCHES = 0.8
_GLOSSED_ITEMS = 5
_LEAST_GAIN = 0.1  # of the way from guessing to a perfect reading


def with_held_out(run: Run, words: Lexicon, speaker: str | None = None) -> pd.DataFrame:
    """The dictionary's table, with each word's `test_count`, `test_precision` and `test_recall`."""
    items = run.items.with_held_out().part("test", MOST_ITEMS)
    tested = words.table_on(items, run.messages_about(run.agent(speaker), items))
    return words.table.join(tested[["count", "precision", "recall"]].add_prefix("test_"))


def dictionary_section(run: Run, play: DictionaryPlay) -> dict[str, Any]:
    """What `dictionary.html` shows, of the first agent."""
    figures = run.result.get("dictionary") or dictionary_figures(run, play)
    section = {"figures": figures, "is_unreadable": False}
    if not figures.get("test"):
        return section
    words = run.lexicon()
    table = with_held_out(run, words)
    section["guessing"] = words.guessing
    section["is_unreadable"] = _is_unreadable(figures["test"]["readability"], words.guessing, table)
    if section["is_unreadable"] or table.empty:
        return section
    n_tested = int((table["test_count"] > 0).sum())
    listed = table.nlargest(_MOST_WORDS, "count").sort_index()
    return section | {
        "precise": PRECISE,
        "n_tested": n_tested,
        "n_untested": len(table) - n_tested,
        "n_precise": int((table["test_precision"] >= PRECISE).sum()),
        "n_left_out": len(table) - len(listed),
        "glossed": _glossed(run, words),
        "words": _rows(listed.sort_values(["place", "symbol"])),
        "topics": _topics(listed),
        "by_symbol": {symbol: {row["place"]: row for row in _rows(some)} for symbol, some in listed.groupby("symbol")},
        "by_meaning": _by_meaning(listed),
        "pictures": _pictures(table),
    }


def _is_unreadable(readability: float | None, guessing: float, table: pd.DataFrame) -> bool:
    """A dictionary that tells little is still worth showing if most of what it tells is true."""
    if readability is None:
        return False
    n_true = (table["test_count"] * table["test_precision"]).sum()
    is_mostly_wrong = 2 * n_true <= table["test_count"].sum()
    return bool(is_mostly_wrong and readability - guessing < _LEAST_GAIN * (1 - guessing))


def _rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _is_feature(table: pd.DataFrame) -> "pd.Series[bool]":
    return table["meaning"] == table["attribute"]


def _topics(table: pd.DataFrame) -> dict[Any, str | None]:
    """For each place: the attribute whose values are all that it tells, if there is one."""
    return {
        place: some["attribute"].iloc[0] if some["attribute"].nunique() == 1 and not _is_feature(some).any() else None
        for place, some in table.groupby("place")
    }


def _by_meaning(table: pd.DataFrame) -> list[dict[str, Any]]:
    """For each attribute: the words for each of its values, and their `place` if they share one."""
    is_feature = _is_feature(table)
    groups = [(name, some, "value") for name, some in table[~is_feature].groupby("attribute", sort=False)]
    if is_feature.any():  # there may be hundreds, each with one meaning
        groups.append(("Features", table[is_feature].sort_values("meaning"), "meaning"))
    found = []
    for name, some, label in groups:
        meanings: dict[Any, list[dict[Any, Any]]] = {one: [] for one in some[label]}
        for word in _rows(some.sort_values("count", ascending=False, kind="stable")):
            meanings[word[label]].append(word)
        place = some["place"].iloc[0] if some["place"].nunique() == 1 else None
        found.append({"name": name, "meanings": meanings, "place": place})
    return found


def _pictures(table: pd.DataFrame) -> list[str]:
    with figure() as commonest, figure() as quality:
        draw_words(commonest.add_subplot(), table)
        draw_quality(quality.add_subplot(), table)
        return [embed(commonest, "dictionary"), embed(quality, "dictionary quality")]


def _glossed(run: Run, words: Lexicon) -> list[dict[str, Any]]:
    """The first test items. Each symbol has its meaning, and whether that is true of the item."""
    items = run.items.with_held_out().part("test", _GLOSSED_ITEMS)
    pictures = of_items(items)
    glossed = []
    for row, said in enumerate(run.messages_about(run.agents[0], items)):
        table = words.table_on(items.take(slice(row, row + 1)), said[None])
        true = set(table["meaning"][table["precision"] == 1])
        (gloss,) = words.gloss(said[None])
        marked = [(symbol, meaning, meaning in true) for symbol, meaning in gloss]
        glossed.append({"name": items.names[row], "picture": pictures.get(items.names[row]), "words": marked})
    return glossed


def draw_words(axes: Axes, table: pd.DataFrame) -> Axes:
    """A row for each of the commonest words."""
    shown = table.nlargest(_DRAWN_WORDS, "count").sort_values(["place", "symbol"])
    places = ["" if pd.isna(place) else f" in place {place}" for place in shown["place"]]
    labels = shown["symbol"].astype(str) + places + ": " + shown["meaning"]
    columns = {"precision": "precision", "recall": "recall", "test_precision": "test precision"}
    draw_map(axes, shown[list(columns)].to_numpy(float), list(labels), "%", label_width=30)
    axes.set_xticks(range(len(columns)), list(columns.values()), rotation=90)
    set_height(axes, axes.figure.bbox.height / axes.figure.dpi + _TICKS_INCHES)
    if len(shown) < len(table):
        axes.set_xlabel(f"the {len(shown)} commonest\nof {len(table):,} words")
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
