"""A sweep as tables: each game's own, and one row for any other setting."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from egg_icc.experiments.collecting import read_results
from egg_icc.experiments.conditions import (
    CONDITION,
    by_condition,
    by_game,
    by_seed,
    conditions_of,
    has_own_splits,
    n_collapsed,
)
from egg_icc.experiments.labels import (
    counted,
    find_measure,
    in_common,
    in_words,
    label_for_programs,
    measures_of,
    row_labels,
    split_of,
)
from egg_icc.experiments.plans import unfinished
from egg_icc.experiments.schema import Schema
from egg_icc.metrics.intervals import Estimate, estimate
from egg_icc.reporting.formats import formatted, remark
from egg_icc.runs.game import Games, ResultTable
from egg_icc.runs.measures import Measure
from egg_icc.store.tables import to_csv


def scale_and_digits(measure: Measure, values: Iterable[float]) -> tuple[int, int]:
    """The factor that a measure's figures are shown with, and their decimals."""
    largest = max(map(abs, values), default=0)
    return (100, 1) if measure.percent else (1, max(3, 1 - math.floor(math.log10(largest or 1))))


def over_seeds(conditions: Iterable[pd.DataFrame]) -> str:
    """The sentence of a caption that says what a figure is, given the runs of each condition."""
    conditions = [*conditions]
    own = ", each with its own split" if all(map(has_own_splits, conditions)) else ""
    return f"Means over {counted(map(len, conditions))}{own}; ± is half of the 95% Student interval."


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


def settings_table(title: str, conditions: Mapping[str, pd.DataFrame], schema: Schema) -> ResultTable:
    """A row for the runs of each named condition, and a column for each measure."""
    runs = pd.concat(conditions.values())
    measures = measures_of(runs, schema)
    forms = {one.name: scale_and_digits(one, by_seed(runs, one.name)) for one in measures.values()}
    lines = []
    for label, rows in conditions.items():
        figures = [spread(by_seed(rows, one.name), *forms[one.name]) for one in measures.values()]
        lines.append([label, f"{n_collapsed(rows)}/{len(rows)}", *figures])
    caption = f"{_what_columns_are(measures, runs, schema)} {over_seeds(conditions.values())}".strip()
    return ResultTable(title, ["settings", "collapsed/seeds", *measures], lines, caption=caption)


def _what_columns_are(measures: Mapping[str, Measure], runs: pd.DataFrame, schema: Schema) -> str:
    splits = {label: split_of(one.name, runs) for label, one in measures.items()}
    units = {label: f"{schema.quantity} in percent".strip() if one.percent else "" for label, one in measures.items()}
    of_splits = _sentence(splits, "Figures are", "on the {} split")
    of_units = _sentence(units, "They are" if of_splits else "Figures are", "{}")
    return f"{of_splits} {of_units}".strip()


def _sentence(kinds: Mapping[str, str], start: str, form: str) -> str:
    """What kind each label has: the commonest kind, and then the exceptions."""
    labels = defaultdict(list)
    for label, kind in kinds.items():
        labels[kind].append(label)
    usual = max(labels, key=lambda kind: len(labels[kind]), default="")
    if not usual:
        named = {kind: "; ".join(some) for kind, some in labels.items() if kind}
        return " ".join(f"For {names}, they are {form.format(kind)}." for kind, names in named.items())
    others = "; ".join(label for label, kind in kinds.items() if kind != usual)
    return f"{start} {form.format(usual)}" + (f", but for {others}." if others else ".")


def _other_settings(runs: pd.DataFrame, schema: Schema, covered: set[int]) -> ResultTable:
    """The seeds have a column only if the caption cannot tell all about them."""
    conditions = conditions_of(runs, schema)
    heading, labels = row_labels(conditions, schema)
    shown = {labels[number]: rows for number, rows in enumerate(by_condition(runs)) if number not in covered}
    table = settings_table(f"The {schema.name} game, by {heading}", shown, schema)
    has_seeds = len({*map(len, shown.values())}) > 1 or any(map(n_collapsed, shown.values()))
    start = 1 if has_seeds else 2
    return dataclasses.replace(
        table,
        header=[heading, *table.header[start:]],
        rows=[[row[0], *row[start:]] for row in table.rows],
        caption=table.caption + (" A collapsed seed stayed at chance." if has_seeds else ""),
        note=in_common(conditions, schema),
    )


def game_tables(runs: pd.DataFrame, schema: Schema, with_own: bool = True) -> list[ResultTable]:
    """A game's own tables, then a row for each condition that they do not show in full."""
    tables = schema.game.tables(runs) if schema.game and with_own else []
    covered = {condition for table in tables for condition in table.covers}
    if {*runs[CONDITION]} - covered:
        tables = [*tables, _other_settings(runs, schema, covered)]
    return [table for table in tables if table.rows]


def _records(runs: pd.DataFrame, schema: Schema) -> list[list[Any]]:
    records = []
    measures = measures_of(runs, schema)
    for rows in by_condition(runs):
        row = label_for_programs(rows.iloc[0], schema)
        for label, one in measures.items():
            found = estimate(by_seed(rows, one.name))
            if found.n:
                records.append(record(schema.name, row, label, found, n_collapsed(rows), "", one.percent))
    return records


def _with_measures(runs: pd.DataFrame, schema: Schema, wanted: Sequence[str]) -> Schema:
    labels = {one.name: label for label, one in schema.measures.items()}
    measures = [find_measure(runs, schema, name)[1] for name in wanted]
    return dataclasses.replace(schema, measures={labels.get(one.name) or in_words(one.name): one for one in measures})


def render_tables(folder: Path, format: str, games: Games, measures: Sequence[str] = ()) -> str:
    """The `table` command's output, as `text`, `markdown`, `latex` or `csv`. With `measures`, it shows only those."""
    played = by_game(read_results(folder, games), games)
    if measures:
        played = [(_with_measures(runs, schema, measures), runs) for schema, runs in played]
    tables = [table for schema, runs in played for table in game_tables(runs, schema, with_own=not measures)]
    if format == "csv":
        rows = [row for table in tables for row in table.records]
        rows += [row for schema, runs in played for row in _records(runs, schema)]
        text = to_csv(["table", "row", "column", "mean", "ci95", "seeds", "collapsed", "paper"], rows)
        return text.replace("\r\n", "\n").removesuffix("\n")
    parts = [formatted(table, format) for table in tables]
    n_waiting = len(unfinished(folder))
    if n_waiting:
        parts.append(remark(f"{n_waiting} planned runs have no result yet.", format))
    return "\n\n".join(parts)
