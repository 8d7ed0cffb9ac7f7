"""A sweep as tables: the paper's own, its hypotheses, and one row for any other setting."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

from egg_icc.experiments.collecting import Group, by_cell, collect, unfinished
from egg_icc.experiments.paper import NO_SELF_PLAY, Cell, Figure, figures
from egg_icc.experiments.statistics import HYPOTHESES, effects
from egg_icc.metrics.intervals import estimate
from egg_icc.storage import to_csv

ARCHS = {"rnn": "LSTM", "transformer": "Transformer"}
LEGEND = (
    "Accuracy in percent: the mean and 95% interval over seeds, then [collapsed seeds/seeds] and (the paper's figure)."
)
_TITLES = {
    2: "Table 2: architectures, without self-play",
    3: "Table 3: new items, trained direction",
    4: "Table 4: new roles, swapped direction",
}
_MEASURES: dict[str, dict[str, tuple[str | int, ...]]] = {
    "reference": {
        "trained": ("test", "trained", "mean"),
        "swapped": ("test", "swapped", "mean"),
        "trained, among 100": ("test", "contexts", "100", "trained", "mean"),
        "swapped, among 100": ("test", "contexts", "100", "swapped", "mean"),
        "trained, near": ("test", "near", "trained", "mean"),
        "swapped, near": ("test", "near", "swapped", "mean"),
    },
    "repeated": {
        "first repetition": ("accuracy", 0),
        "last repetition": ("accuracy", -1),
        "forgetting": ("forgetting",),
    },
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def spread(values: Iterable[float], scale: float = 100, digits: int = 1) -> str:
    """`87.4 ± 1.2`"""
    mean, half_width, n = estimate(values)
    interval = "" if math.isnan(half_width) else f" ± {scale * half_width:.{digits}f}"
    return f"{scale * mean:.{digits}f}{interval}" if n else "-"


def ours(figure: Figure, cells: Mapping[Cell, Group]) -> list[float]:
    """Our accuracy for one of the paper's figures, for each seed."""
    group = cells.get(figure.cell)
    return [] if group is None else list(group.values(figure.split, figure.direction, "mean").values())


def place(figure: Figure) -> tuple[str, str]:
    """A figure's row and column in its table."""
    arch, dataset, constraint, roles = figure.cell
    if figure.table == 2:
        return ("Symmetric " if constraint == NO_SELF_PLAY else "") + ARCHS[arch], f"{dataset.upper()} {figure.split}"
    return f"{ARCHS[arch]}, {dataset.upper()}" + (", both roles" if roles == "both" else ""), constraint


def paper_tables(cells: Mapping[Cell, Group]) -> list[Table]:
    tables = []
    for number, title in _TITLES.items():
        shown, rows = [figure for figure in figures() if figure.table == number], dict[str, dict[str, str]]()
        for figure in shown:
            (row, column), values = place(figure), ours(figure, cells)
            seeds = f" [{cells[figure.cell].collapsed}/{len(values)}]" if values else ""
            rows.setdefault(row, {})[column] = f"{spread(values)}{seeds} ({100 * figure.accuracy:.1f})"
        if any(figure.cell in cells for figure in shown):
            columns = list(next(iter(rows.values())))
            tables.append(Table(title, ["", *columns], [[row, *texts.values()] for row, texts in rows.items()]))
    return tables


def hypothesis_table(cells: Mapping[Cell, Group]) -> Table:
    rows = [
        [HYPOTHESES[e.direction], e.constraint, str(e.n_settings), str(e.gain.n), f"{100 * e.gain.mean:+.1f}"]
        + ["-" if e.gain.n < 2 else " to ".join(f"{100 * (e.gain.mean + side * e.gain.ci95):+.1f}" for side in (-1, 1))]
        + [e.verdict]
        for e in effects(cells)
    ]
    header = ["hypothesis", "constraint", "cells", "seeds", "gain", "95% interval", "verdict"]
    return Table("The hypotheses: points of test accuracy gained over the baseline", header, rows)


def settings_table(title: str, groups: Mapping[str, Group]) -> Table:
    """One row for each named group. All must be of one game."""
    game = next(iter(groups.values())).game
    measures = {name: keys for name, keys in _MEASURES[game].items() if any(g.values(*keys) for g in groups.values())}
    rows = [
        [
            name,
            f"{group.collapsed}/{len(group.results)}",
            *(spread(group.values(*k).values()) for k in measures.values()),
        ]
        for name, group in groups.items()
    ]
    return Table(title, ["settings", "collapsed/seeds", *measures], rows)


def sweep_tables(groups: Sequence[Group]) -> list[Table]:
    cells = by_cell(groups)
    tables = [*paper_tables(cells), hypothesis_table(cells)]
    # A run that stands in the paper's tables with the recipe's own settings needs no row of its own.
    usual = [
        g
        for cell, g in cells.items()
        if set(g.own_settings) <= ({"self_play"} if cell.constraint == NO_SELF_PLAY else set())
    ]
    for game in _MEASURES:
        if others := {group.label: group for group in groups if group.game == game and group not in usual}:
            tables.append(settings_table(f"The {game} game, by settings", dict(sorted(others.items()))))
    return [table for table in tables if table.rows]


def markdown(table: Table) -> str:
    def plain(text: str) -> str:
        return "".join(f"\\{letter}" if letter in "\\|<>*`!" else letter for letter in text).replace("](", "]\\(")

    rows = [[plain(text) for text in row] for row in table.rows]
    return tabulate(rows, table.header, "github", disable_numparse=True)


def _formatted(table: Table, format: str) -> str:
    if format == "markdown":
        return f"### {table.title}\n\n{markdown(table)}"
    body = tabulate(
        table.rows, table.header, "latex_booktabs" if format == "latex" else "simple", disable_numparse=True
    )
    if format == "latex":
        body, caption = body.replace("±", r"$\pm$"), re.sub(r"^Table \d: ", "", table.title)
        return f"\\begin{{table}}\n\\caption{{{caption}}}\n{body}\n\\end{{table}}"
    return f"{table.title}\n{body}"


def _tidy(groups: Sequence[Group]) -> str:
    """One row a figure, with numbers as numbers."""
    cells, rows = by_cell(groups), list[list[Any]]()

    def add(table: object, row: str, column: str, found: Any, collapsed: object = "", paper: object = "") -> None:
        if found.n:
            numbers = ["" if math.isnan(share) else round(100 * share, 2) for share in (found.mean, found.ci95)]
            rows.append([table, row, column, *numbers, found.n, collapsed, paper])

    for figure in (figure for figure in figures() if figure.cell in cells):
        collapsed = cells[figure.cell].collapsed
        add(figure.table, *place(figure), estimate(ours(figure, cells)), collapsed, round(100 * figure.accuracy, 1))
    for effect in effects(cells):
        add("hypotheses", HYPOTHESES[effect.direction], effect.constraint, effect.gain)
    for group in groups:
        for name, keys in _MEASURES[group.game].items():
            add(group.game, group.label, name, estimate(group.values(*keys).values()), group.collapsed)
    return to_csv(["table", "row", "column", "mean", "ci95", "seeds", "collapsed", "paper"], rows)


def render_tables(folder: Path, format: str) -> str:
    """The `table` command's output, as `text`, `markdown`, `latex` or `csv`."""
    groups = collect(folder)
    if format == "csv":
        return _tidy(groups).replace("\r\n", "\n").removesuffix("\n")
    notes = [LEGEND] + ([f"{len(waiting)} planned runs have no result yet."] if (waiting := unfinished(folder)) else [])
    notes = [f"% {note}" if format == "latex" else note for note in notes]
    return "\n\n".join([*(_formatted(table, format) for table in sweep_tables(groups)), *notes])
