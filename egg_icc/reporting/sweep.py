"""The page for a sweep: every seed, the learning curves, and the tables."""

from pathlib import Path

import pandas as pd

from egg_icc.experiments.collecting import read_results
from egg_icc.experiments.conditions import CONDITION, FOLDERS, by_condition, by_game, conditions_of, config_of
from egg_icc.experiments.labels import find_measure, measures_of, row_labels
from egg_icc.experiments.plans import unfinished
from egg_icc.experiments.schema import Schema
from egg_icc.reporting.curves import LANGUAGE, Log, curve_words, draw_mean_curves, log_key, logged_curves
from egg_icc.reporting.page import embed, figure, render
from egg_icc.reporting.seeds import Block, draw_seeds, in_blocks
from egg_icc.reporting.tables import game_tables
from egg_icc.runs.folders import read_log
from egg_icc.runs.game import Games

_ROWS_A_PLOT = 16
_CURVES_A_PLOT = 4
_MOST_CURVES = 40


def seeds_plots(runs: pd.DataFrame, schema: Schema) -> list[str]:
    """Each image's `src`, for the first two measures."""
    heading, blocks = in_blocks(conditions_of(runs, schema), schema)
    plots = []
    for page in _in_pages(blocks):
        for label in [*measures_of(runs, schema)][:2]:
            words, measure = find_measure(runs, schema, label)
            shown = runs[runs[CONDITION].isin([condition for block in page for condition in block.labels])]
            with figure() as drawn:
                published = _published(shown, schema, label)
                draw_seeds(drawn.add_subplot(), shown, page, heading, measure, words, published=published)
                plots.append(embed(drawn, f"seeds {label}"))
    return plots


def _in_pages(blocks: list[Block]) -> list[list[Block]]:
    pages: list[list[Block]] = [[]]
    for block in blocks:
        rows = [*block.labels.items()]
        for start in range(0, len(rows), _ROWS_A_PLOT):
            part = Block(block.heading, dict(rows[start : start + _ROWS_A_PLOT]))
            if sum(len(one.labels) for one in [*pages[-1], part]) > _ROWS_A_PLOT:
                pages.append([])
            pages[-1].append(part)
    return pages


def _published(runs: pd.DataFrame, schema: Schema, label: str) -> dict[int, float | None]:
    game = schema.game
    if game is None:
        return {}
    return {rows[CONDITION].iloc[0]: game.published(config_of(rows, game.config), label) for rows in by_condition(runs)}


def seed_logs(rows: pd.DataFrame) -> list[Log]:
    """A log for each seed of a condition. Runs of one seed differ only in what they measured."""
    logs = []
    for folders in rows[FOLDERS]:
        epochs: dict[float, dict[str, float]] = {}
        for folder in folders:
            for row in read_log(Path(folder)):
                epochs.setdefault(row["epoch"], {}).update(row)
        if epochs:
            logs.append([*epochs.values()])
    return logs


def curve_plots(runs: pd.DataFrame, schema: Schema) -> list[str]:
    """Each image's `src`, for the first two curves and for each measure of the language."""
    _, labels = row_labels(conditions_of(runs, schema), schema, alone=False)
    conditions = [*zip(labels, by_condition(runs), strict=True)][:_MOST_CURVES]
    plots = []
    for start in range(0, len(conditions), _CURVES_A_PLOT):
        some = dict(conditions[start : start + _CURVES_A_PLOT])
        logs = {label: seed_logs(rows) for label, rows in some.items()}
        every = [log for seeds in logs.values() for log in seeds]
        curves = [*logged_curves(every, schema.curves).items()][:2]
        names = {label: one.name for label, one in curves} or {"loss": "loss"}
        for label, name in (names | {name: name for name in LANGUAGE}).items():
            key = log_key(every, name)
            if key:
                words, percent = curve_words(key, schema.curves, schema.quantity, pd.concat(some.values()))
                with figure() as drawn:
                    draw_mean_curves(drawn.add_subplot(), logs, key, words, percent)
                    plots.append(embed(drawn, f"curves {label}"))
    return plots


def sweep_page(folder: Path, games: Games) -> str:
    played = by_game(read_results(folder, games), games)
    return render(
        "sweep.html",
        name=folder.resolve().name,
        n_runs=sum(len(runs) for _, runs in played),
        unfinished=unfinished(folder),
        own_plots=[plot for schema, runs in played if schema.game for plot in schema.game.plots(runs)],
        seeds=[plot for schema, runs in played for plot in seeds_plots(runs, schema)],
        curves=[plot for schema, runs in played for plot in curve_plots(runs, schema)],
        most_curves=_MOST_CURVES if any(runs[CONDITION].nunique() > _MOST_CURVES for _, runs in played) else None,
        tables=[table for schema, runs in played for table in game_tables(runs, schema)],
    )
