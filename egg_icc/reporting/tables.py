"""A sweep as tables: each game's own, and one row for any other setting."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from egg_icc.experiments.collecting import collect, unfinished
from egg_icc.metrics.intervals import Estimate, estimate
from egg_icc.runs.game import Game, Games, ResultTable
from egg_icc.runs.measures import Group, Measure, plain_measures
from egg_icc.store.tables import to_csv

LEGEND = (
    "The mean and 95% interval over seeds, with shares in percent. "
    "A paper's table adds [collapsed seeds/seeds] and (the paper's figure)."
)


def spread(values: Iterable[float], scale: float = 100, digits: int = 1) -> str:
    """`87.4 ± 1.2`"""
    mean, half_width, n = estimate(values)
    interval = "" if math.isnan(half_width) else f" ± {scale * half_width:.{digits}f}"
    return f"{scale * mean:.{digits}f}{interval}" if n else "-"


def record(
    table: object,
    row: str,
    column: str,
    found: Estimate,
    collapsed: object = "",
    paper: object = "",
    percent: bool = True,
) -> list[Any]:
    """A row of the CSV format: one figure, with numbers as numbers."""
    numbers = ["" if math.isnan(x) else round(100 * x, 2) if percent else x for x in (found.mean, found.ci95)]
    return [table, row, column, *numbers, found.n, collapsed, paper]


def by_game(groups: Sequence[Group], games: Games) -> list[tuple[Game[Any], list[Group]]]:
    """A game that is not known has nothing of its own to show."""
    names = dict.fromkeys([*games, *(group.game for group in groups)])
    return [(games.get(name, Game()), some) for name in names if (some := [g for g in groups if g.game == name])]


def measures_of(game: Game[Any], groups: Iterable[Group]) -> dict[str, Measure]:
    """Those that any of the groups has."""
    measures = game.measures or plain_measures(found for group in groups for found in group.figures.values())
    return {label: one for label, one in measures.items() if any(group.values(one.name) for group in groups)}


def settings_table(title: str, groups: Mapping[str, Group], game: Game[Any]) -> ResultTable:
    """One row for each named group, and a column for each measure."""
    measures = measures_of(game, groups.values())
    rows = [
        [name, f"{group.collapsed}/{len(group.results)}"]
        + [spread(group.values(one.name).values(), *(() if one.percent else (1, 3))) for one in measures.values()]
        for name, group in groups.items()
    ]
    return ResultTable(title, ["settings", "collapsed/seeds", *measures], rows)


def sweep_tables(groups: Sequence[Group], games: Games) -> list[ResultTable]:
    """Each game's own tables, then a row for each group that they do not show in full."""
    tables = []
    for game, some in by_game(groups, games):
        own = game.tables(some)
        others = {group.label: group for group in some if not any(group in table.covers for table in own)}
        tables += [*own, settings_table(f"The {some[0].game} game, by settings", dict(sorted(others.items())), game)]
    return [table for table in tables if table.rows]


def markdown(table: ResultTable) -> str:
    def plain(text: str) -> str:
        return "".join(f"\\{letter}" if letter in "\\|<>*`!" else letter for letter in text).replace("](", "]\\(")

    rows = [[plain(text) for text in row] for row in table.rows]
    return tabulate(rows, [*map(plain, table.header)], "github", disable_numparse=True)


def _formatted(table: ResultTable, format: str) -> str:
    if format == "markdown":
        return f"### {table.title}\n\n{markdown(table)}"
    body = tabulate(
        table.rows, table.header, "latex_booktabs" if format == "latex" else "simple", disable_numparse=True
    )
    if format == "latex":
        body, caption = body.replace("±", r"$\pm$"), re.sub(r"^Table \d: ", "", table.title).replace("_", r"\_")
        return f"\\begin{{table}}\n\\caption{{{caption}}}\n{body}\n\\end{{table}}"
    return f"{table.title}\n{body}"


def _tidy(groups: Sequence[Group], games: Games) -> str:
    rows = [row for table in sweep_tables(groups, games) for row in table.records]
    for game, some in by_game(groups, games):
        for group, (label, one) in itertools.product(some, measures_of(game, some).items()):
            if values := group.values(one.name).values():
                rows.append(record(group.game, group.label, label, estimate(values), group.collapsed, "", one.percent))
    return to_csv(["table", "row", "column", "mean", "ci95", "seeds", "collapsed", "paper"], rows)


def render_tables(folder: Path, format: str, games: Games) -> str:
    """The `table` command's output, as `text`, `markdown`, `latex` or `csv`."""
    groups = collect(folder, games)
    if format == "csv":
        return _tidy(groups, games).replace("\r\n", "\n").removesuffix("\n")
    notes = [LEGEND] + ([f"{len(waiting)} planned runs have no result yet."] if (waiting := unfinished(folder)) else [])
    notes = [f"% {note}" if format == "latex" else note for note in notes]
    return "\n\n".join([*(_formatted(table, format) for table in sweep_tables(groups, games)), *notes])
