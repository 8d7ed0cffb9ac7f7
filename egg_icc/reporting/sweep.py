"""The page for a sweep: every seed, the learning curves, and the tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from egg_icc.experiments.collecting import collect, unfinished
from egg_icc.experiments.labels import find_measure, measures_of, row_labels
from egg_icc.reporting.curves import LANGUAGE, draw_mean_curves, log_key, logged_curves, seed_logs
from egg_icc.reporting.page import embed, figure, render
from egg_icc.reporting.seeds import Block, draw_seeds, in_blocks
from egg_icc.reporting.tables import by_game, sweep_tables
from egg_icc.runs.game import Game, Games
from egg_icc.runs.measures import Group

_ROWS_A_PLOT, _CURVES_A_PLOT, _MOST_CURVES = 16, 4, 40


def seeds_plots(groups: Sequence[Group], game: Game[Any]) -> list[str]:
    """Each image's `src`, for the first two measures."""
    (heading, blocks), pages, plots = in_blocks(groups), [list[Block]()], []
    for block in blocks:
        for start in range(0, len(block.groups), _ROWS_A_PLOT):
            part = Block(block.heading, block.groups[start:][:_ROWS_A_PLOT], block.labels[start:][:_ROWS_A_PLOT])
            if sum(len(one.groups) for one in [*pages[-1], part]) > _ROWS_A_PLOT:
                pages.append([])
            pages[-1].append(part)
    for some in pages:
        for label in [*measures_of(game, groups)][:2]:
            words, measure = find_measure(game, groups, label)
            published = {group: game.published(group.config, label) for block in some for group in block.groups}
            with figure() as drawn:
                draw_seeds(drawn.add_subplot(), some, heading, measure, words, published=published.get)
                plots.append(embed(drawn, f"seeds {label}"))
    return plots


def curve_plots(groups: Sequence[Group], game: Game[Any]) -> list[str]:
    """Each image's `src`, for the first two curves and for each measure of the language."""
    labels, plots = row_labels(groups, alone=False)[1], []
    for start in range(0, min(len(groups), _MOST_CURVES), _CURVES_A_PLOT):
        some = slice(start, start + _CURVES_A_PLOT)
        logs = dict(zip(labels[some], map(seed_logs, groups[some]), strict=True))
        every = [log for seeds in logs.values() for log in seeds]
        names = {label: one.name for label, one in [*logged_curves(every, game.curves).items()][:2]} or {"loss": "loss"}
        for label, name in (names | {name: name for name in LANGUAGE}).items():
            if key := log_key(every, name):
                with figure() as drawn:
                    draw_mean_curves(drawn.add_subplot(), logs, game, key)
                    plots.append(embed(drawn, f"curves {label}"))
    return plots


def sweep_page(folder: Path, games: Games) -> str:
    groups = collect(folder, games)
    return render(
        "sweep.html",
        name=folder.resolve().name,
        n_runs=sum(len(group.results) for group in groups),
        unfinished=unfinished(folder),
        own_plots=[plot for game, some in by_game(groups, games) for plot in game.plots(some)],
        seeds=[plot for game, some in by_game(groups, games) for plot in seeds_plots(some, game)],
        curves=[plot for game, some in by_game(groups, games) for plot in curve_plots(some, game)],
        most_curves=_MOST_CURVES if len(groups) > _MOST_CURVES else None,
        tables=sweep_tables(groups, games),
    )
