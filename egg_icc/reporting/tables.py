"""A sweep as tables: each game's own, and one row for any other setting."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from egg_icc.experiments.collecting import Group, Keys, collect, unfinished
from egg_icc.experiments.description import Games, ResultTable, kinds
from egg_icc.metrics.intervals import Estimate, estimate
from egg_icc.store.tables import to_csv

LEGEND = (
    "Accuracy in percent: the mean and 95% interval over seeds, then [collapsed seeds/seeds] and (the paper's figure)."
)


def spread(values: Iterable[float], scale: float = 100, digits: int = 1) -> str:
    """`87.4 ± 1.2`"""
    mean, half_width, n = estimate(values)
    interval = "" if math.isnan(half_width) else f" ± {scale * half_width:.{digits}f}"
    return f"{scale * mean:.{digits}f}{interval}" if n else "-"


def record(
    table: object, row: str, column: str, found: Estimate, collapsed: object = "", paper: object = ""
) -> list[Any]:
    """A row of the CSV format: one figure, with numbers as numbers."""
    numbers = ["" if math.isnan(share) else round(100 * share, 2) for share in (found.mean, found.ci95)]
    return [table, row, column, *numbers, found.n, collapsed, paper]


def settings_table(title: str, groups: Mapping[str, Group], measures: Mapping[str, Keys]) -> ResultTable:
    """One row for each named group, and a column for each measure that any of them has."""
    measures = {name: keys for name, keys in measures.items() if any(g.values(*keys) for g in groups.values())}
    rows = [
        [
            name,
            f"{group.collapsed}/{len(group.results)}",
            *(spread(group.values(*k).values()) for k in measures.values()),
        ]
        for name, group in groups.items()
    ]
    return ResultTable(title, ["settings", "collapsed/seeds", *measures], rows)


def by_game(groups: Sequence[Group], games: Games) -> dict[str, list[Group]]:
    return {name: some for name in games if (some := [group for group in groups if name == group.config.GAME])}


def sweep_tables(groups: Sequence[Group], games: Games) -> list[ResultTable]:
    """Each game's own tables, then a row for each group that they do not show in full."""
    tables = []
    for name, some in by_game(groups, games).items():
        own = games[name].tables(some)
        others = {group.label: group for group in some if not any(group in table.covers for table in own)}
        title = f"The {name} game, by settings"
        tables += [*own, settings_table(title, dict(sorted(others.items())), games[name].measures)]
    return [table for table in tables if table.rows]


def markdown(table: ResultTable) -> str:
    def plain(text: str) -> str:
        return "".join(f"\\{letter}" if letter in "\\|<>*`!" else letter for letter in text).replace("](", "]\\(")

    rows = [[plain(text) for text in row] for row in table.rows]
    return tabulate(rows, table.header, "github", disable_numparse=True)


def _formatted(table: ResultTable, format: str) -> str:
    if format == "markdown":
        return f"### {table.title}\n\n{markdown(table)}"
    body = tabulate(
        table.rows, table.header, "latex_booktabs" if format == "latex" else "simple", disable_numparse=True
    )
    if format == "latex":
        body, caption = body.replace("±", r"$\pm$"), re.sub(r"^Table \d: ", "", table.title)
        return f"\\begin{{table}}\n\\caption{{{caption}}}\n{body}\n\\end{{table}}"
    return f"{table.title}\n{body}"


def _tidy(groups: Sequence[Group], games: Games) -> str:
    rows = [row for table in sweep_tables(groups, games) for row in table.records]
    for group in groups:
        for name, keys in games[group.config.GAME].measures.items():
            if values := group.values(*keys).values():
                rows.append(record(group.config.GAME, group.label, name, estimate(values), group.collapsed))
    return to_csv(["table", "row", "column", "mean", "ci95", "seeds", "collapsed", "paper"], rows)


def render_tables(folder: Path, format: str, games: Games) -> str:
    """The `table` command's output, as `text`, `markdown`, `latex` or `csv`."""
    groups = collect(folder, kinds(games))
    if format == "csv":
        return _tidy(groups, games).replace("\r\n", "\n").removesuffix("\n")
    notes = [LEGEND] + ([f"{len(waiting)} planned runs have no result yet."] if (waiting := unfinished(folder)) else [])
    notes = [f"% {note}" if format == "latex" else note for note in notes]
    return "\n\n".join([*(_formatted(table, format) for table in sweep_tables(groups, games)), *notes])
