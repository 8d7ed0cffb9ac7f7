"""A sweep as tables: each game's own, and one row for any other setting."""

import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from egg_icc.experiments.collecting import collect, unfinished
from egg_icc.experiments.labels import (
    counted,
    find_measure,
    in_common,
    in_order,
    in_words,
    measures_of,
    row_labels,
    split_of,
)
from egg_icc.metrics.intervals import Estimate, estimate
from egg_icc.reporting.formats import formatted, remark
from egg_icc.reporting.formats import markdown as markdown
from egg_icc.runs.game import Game, Games, ResultTable
from egg_icc.runs.measures import Group, Measure
from egg_icc.store.tables import to_csv


def scale_and_digits(measure: Measure, values: Iterable[float]) -> tuple[int, int]:
    """The factor that a measure's figures are shown with, and their decimals."""
    largest = max(map(abs, values), default=0)
    return (100, 1) if measure.percent else (1, max(3, 1 - math.floor(math.log10(largest or 1))))


def over_seeds(groups: Iterable[Group]) -> str:
    """The sentence of a caption that says what a figure is."""
    groups = [*groups]
    seeds = counted(len(group.results) for group in groups)
    own = ", each with its own split" if all(group.own_splits for group in groups) else ""
    return f"Means over {seeds}{own}; ± is half of the 95% Student interval."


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
    found = {name: [group for group in groups if group.game == name] for name in names}
    return [(games.get(name, Game()), in_order(some)) for name, some in found.items() if some]


def settings_table(title: str, groups: Mapping[str, Group], game: Game[Any]) -> ResultTable:
    """One row for each named group, and a column for each measure."""
    measures, rows = measures_of(game, [*groups.values()]), []
    forms = {
        one: scale_and_digits(one, (value for group in groups.values() for value in group.values(one.name).values()))
        for one in measures.values()
    }
    for name, group in groups.items():
        figures = [spread(group.values(one.name).values(), *forms[one]) for one in measures.values()]
        rows.append([name, f"{group.collapsed}/{len(group.results)}", *figures])
    caption = f"{_what_columns_are(measures, game)} {over_seeds(groups.values())}".strip()
    return ResultTable(title, ["settings", "collapsed/seeds", *measures], rows, caption=caption)


def _what_columns_are(measures: Mapping[str, Measure], game: Game[Any]) -> str:
    def said(of_each: Mapping[str, str], form: str) -> str:
        labels = defaultdict(list)
        for label, kind in of_each.items():
            labels[kind].append(label)
        usual = max(labels, key=lambda kind: len(labels[kind]), default="")
        others = [label for label, kind in of_each.items() if kind != usual]
        if usual:
            return f"Figures are {form.format(usual)}" + (f", but for {'; '.join(others)}." if others else ".")
        return " ".join(
            f"For {'; '.join(some)}, they are {form.format(kind)}." for kind, some in labels.items() if kind
        )

    splits = {label: split_of(one.name) for label, one in measures.items()}
    units = {label: f"{game.quantity} in percent".strip() if one.percent else "" for label, one in measures.items()}
    first, second = said(splits, "on the {} split"), said(units, "{}")
    return f"{first} {second.replace('Figures are', 'They are', 1)}".strip() if first else second


def _other_settings(groups: Sequence[Group], shown: Sequence[Group], game: Game[Any]) -> ResultTable:
    """The seeds have a column only if the caption cannot tell all about them."""
    heading, labels = row_labels(groups)
    named = {label: group for label, group in zip(labels, groups, strict=True) if group in shown}
    table = settings_table(f"The {groups[0].game} game, by {heading}", named, game)
    has_seeds = len({len(group.results) for group in shown}) > 1 or any(group.collapsed for group in shown)
    header, *rows = ([row[0], *row[1 if has_seeds else 2 :]] for row in [[heading, *table.header[1:]], *table.rows])
    caption = table.caption + " A collapsed seed stayed at chance." * has_seeds
    return dataclasses.replace(table, header=header, rows=rows, caption=caption, note=in_common(groups))


def sweep_tables(groups: Sequence[Group], games: Games) -> list[ResultTable]:
    """Each game's own tables, then a row for each group that they do not show in full."""
    tables = []
    for game, some in by_game(groups, games):
        tables += (own := game.tables(some))
        if others := [group for group in some if not any(group in table.covers for table in own)]:
            tables.append(_other_settings(some, others, game))
    return [table for table in tables if table.rows]


def _tidy(groups: Sequence[Group], games: Games) -> str:
    rows = [row for table in sweep_tables(groups, games) for row in table.records]
    for game, some in by_game(groups, games):
        for group, (label, one) in itertools.product(some, measures_of(game, some).items()):
            if values := group.values(one.name).values():
                rows.append(record(group.game, group.label, label, estimate(values), group.collapsed, "", one.percent))
    return to_csv(["table", "row", "column", "mean", "ci95", "seeds", "collapsed", "paper"], rows)


def _with_measures(groups: Sequence[Group], games: Games, wanted: Sequence[str]) -> Games:
    """Each game with only these measures, and no table of its own."""
    found: dict[str, Game[Any]] = {}
    for played, some in by_game(groups, games):
        game = found[some[0].game] = Game()
        labels = {one.name: label for label, one in played.measures.items()}
        measures = [find_measure(played, some, name)[1] for name in wanted]
        game.measures, game.quantity = {labels.get(m.name) or in_words(m.name): m for m in measures}, played.quantity
    return found


def render_tables(folder: Path, format: str, games: Games, measures: Sequence[str] = ()) -> str:
    """The `table` command's output, as `text`, `markdown`, `latex` or `csv`."""
    groups = collect(folder, games)
    games = _with_measures(groups, games, measures) if measures else games
    if format == "csv":
        return _tidy(groups, games).replace("\r\n", "\n").removesuffix("\n")
    waiting = (
        [remark(f"{len(names)} planned runs have no result yet.", format)] if (names := unfinished(folder)) else []
    )
    return "\n\n".join([*(formatted(table, format) for table in sweep_tables(groups, games)), *waiting])
