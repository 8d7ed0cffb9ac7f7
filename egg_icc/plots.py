"""Plots for a paper. Each draws on the matplotlib axes `ax`, or on new ones of a column's width, and returns them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from egg_icc.api import Results, as_frame, comparison_of
from egg_icc.errors import InputError
from egg_icc.experiments.comparisons import one_game
from egg_icc.experiments.conditions import by_condition, conditions_of
from egg_icc.experiments.labels import find_measure, in_words, row_labels, split_of
from egg_icc.flags import did_you_mean, result_settings
from egg_icc.games.catalogue import GameName, known_games
from egg_icc.reporting.curves import curve_words, draw_mean_curves, log_key, logged_curves
from egg_icc.reporting.page import drawing_on
from egg_icc.reporting.seeds import draw_comparison, draw_seeds, in_blocks
from egg_icc.reporting.sweep import seed_logs
from egg_icc.runs.folders import read_log
from egg_icc.runs.run import Run


def plot_comparison(
    results: Results,
    by: str | Sequence[str],
    measure: str | None = None,
    *,
    ax: Axes | None = None,
    game: GameName = None,
) -> Axes:
    """What `compare` compares: a dot for each seed, a line for each pair, and each mean with its 95% interval."""
    comparison = comparison_of(results, by, measure, game)
    with drawing_on(ax) as axes:
        return draw_comparison(axes, comparison)


def plot_seeds(results: Results, measure: str | None = None, *, ax: Axes | None = None, game: GameName = None) -> Axes:
    """A dot for each seed of every condition, and each mean with its 95% interval."""
    games = known_games(game)
    schema, runs = one_game(as_frame(results, games), games)
    words, found = find_measure(runs, schema, measure)
    heading, blocks = in_blocks(conditions_of(runs, schema), schema)
    with drawing_on(ax) as axes:
        return draw_seeds(axes, runs, blocks, heading, found, words)


def plot_curves(
    results: "Results | Run", measure: str | None = None, *, ax: Axes | None = None, game: GameName = None
) -> Axes:
    """A column of the log by epoch: for each condition, the mean over seeds with its 95% interval. Or that of one run.

    `measure` may also be the label of one of the game's curves. By default, it is the first of them.
    """
    if isinstance(results, Run):
        definition: Any = results.definition
        own_curves = definition.curves
        quantity = definition.quantity
        runs = _as_row(results)
        logs = {"": [read_log(results.folder)]}
    else:
        games = known_games(game)
        schema, runs = one_game(as_frame(results, games), games)
        own_curves = schema.curves
        quantity = schema.quantity
        conditions = by_condition(runs)
        labels = row_labels(conditions_of(runs, schema), schema, alone=False)[1] if len(conditions) > 1 else [""]
        logs = dict(zip(labels, map(seed_logs, conditions), strict=True))

    every = [log for seeds in logs.values() for log in seeds if log]
    if not every:
        raise InputError("these runs have no log.jsonl; a packed file keeps only their settings and results")
    curves = logged_curves(every, own_curves)
    measure = next(iter(curves), "loss") if measure is None else measure
    key = log_key(every, curves[measure].name if measure in curves else measure)
    if key is None:
        known = sorted({name for log in every for row in log for name in row} - {"epoch"})
        advice = did_you_mean(measure, [*known, *curves]) or f"; they have {', '.join(known)}"
        raise InputError(f"no log has {measure!r}{advice}")
    with drawing_on(ax) as axes:
        return draw_mean_curves(axes, logs, key, *curve_words(key, own_curves, quantity, runs))


def plot_cross_play(run: "Run | pd.DataFrame", measure: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The accuracy of each speaker with each listener. In a run, the pairs that trained together are marked.

    In place of a run, it takes a DataFrame with the columns `speaker` and `listener`. `measure` names another column
    of shares; by default it is `accuracy`, `acc`, or the only one.
    """
    from egg_icc.reporting.maps import draw_cross_play

    if isinstance(run, Run):
        table = run.cross_play_table()
        split = split_of("test", _as_row(run))
    else:
        table = run
        split = ""
    column = _column_of_shares(table, measure)
    pairs = table[["speaker", "listener"]].astype(str)
    rows = [*pairs.assign(accuracy=table[column], trained=table.get("trained", False)).itertuples(index=False)]
    words = f"{split} {'accuracy' if column == 'acc' else in_words(column)} (%)".strip()
    with drawing_on(ax) as axes:
        return draw_cross_play(axes, rows, words)


def _column_of_shares(table: pd.DataFrame, wanted: str | None) -> str:
    if not isinstance(table, pd.DataFrame) or not {"speaker", "listener"} <= {*table}:
        raise InputError("give a run, or a DataFrame with the columns speaker and listener")
    if table.empty or table.duplicated(["speaker", "listener"]).any() or {*table["listener"]} - {*table["speaker"]}:
        raise InputError("a plot of cross-play needs one row for each pair, and every listener among the speakers")
    figures = [*table.drop(columns=["speaker", "listener"]).select_dtypes("number").columns]
    usual = [name for name in ("accuracy", "acc") if name in figures] or (figures if len(figures) == 1 else [])
    column = wanted or next(iter(usual), None)
    if column is None or column not in figures:
        raise InputError(f"give as measure one of the columns of numbers: {', '.join(map(str, figures))}")
    if not table[column].dropna().between(0, 1).all():
        raise InputError(f"the plot shows shares from 0 to 1, and {column} has other values")
    return column


def plot_positions(run: Run, speaker: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How much each position of a speaker's messages tells of each attribute. By default, it is the first speaker."""
    from egg_icc.reporting.maps import draw_positions, position_shares
    from egg_icc.runs.language import end_symbol

    if not (isinstance(run, Run) and run.has_items):
        raise InputError("this plot needs a run with agents and items, as train and load_run give for our games")
    name, said = [*run.messages().items()][run.agents.index(run.agent(speaker))]
    names, (shares,) = position_shares(run.items.all, {name: said}, end_symbol(run.agents))
    with drawing_on(ax) as axes:
        return draw_positions(axes, name, names, shares, shares.max())


def _as_row(run: Run) -> pd.DataFrame:
    return pd.DataFrame([result_settings(run.config)])
