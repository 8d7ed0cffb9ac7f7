"""The internal-consistency paper's tables and hypotheses, with our figures."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from egg_icc.experiments.conditions import (
    CHOSEN,
    CONDITION,
    by_condition,
    by_seed,
    config_of,
    has_own_splits,
    n_collapsed,
    setting,
)
from egg_icc.games.reference.config import Config
from egg_icc.games.reference.hypotheses import AMONG_100, HYPOTHESES, Effect, effects
from egg_icc.games.reference.paper import CONTROL, NO_SELF_PLAY, Cell, Figure, cell_of, figures
from egg_icc.metrics.intervals import estimate
from egg_icc.reporting.tables import over_seeds, record, spread
from egg_icc.runs.game import ResultTable

ARCHS = {"rnn": "LSTM", "transformer": "Transformer", "gru": "GRU"}
_DIRECTIONS = ("trained", "swapped")
_TITLES = {
    2: "Table 2: architectures, without self-play",
    3: "Table 3: new items, trained direction",
    4: "Table 4: new roles, swapped direction",
}

Cells = Mapping[Cell, pd.DataFrame]
"""The runs of the condition that stands in each cell."""


def by_cell(runs: pd.DataFrame) -> Cells:
    """The conditions that can stand in the paper's tables: no setting departs from it, and no rival has their cell."""
    rivals = defaultdict(list)
    for rows in by_condition(runs[runs["departures"] == ""]):
        rivals[cell_of(config_of(rows, Config))].append(rows)
    return {cell: some[0] for cell, some in rivals.items() if cell is not None and len(some) == 1}


def ours(figure: Figure, cells: Cells) -> list[float]:
    """Our accuracy for one of the paper's figures, for each seed."""
    return [*by_seed(cells[figure.cell], f"{figure.split}_{figure.direction}")] if figure.cell in cells else []


def place(figure: Figure) -> tuple[str, str]:
    """A figure's row and column in its table."""
    arch, dataset, constraint, _ = figure.cell
    if figure.table == 2:
        return ("Symmetric " if constraint == NO_SELF_PLAY else "") + ARCHS[arch], f"{dataset.upper()} {figure.split}"
    return row_name(figure.cell), constraint


def row_name(cell: Cell) -> str:
    return f"{ARCHS[cell.arch]}, {cell.dataset.upper()}" + (", both roles" if cell.roles == "both" else "")


def _paper_table(number: int, cells: Cells) -> ResultTable | None:
    shown = [figure for figure in figures() if figure.table == number]
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    records = []
    for figure in shown:
        row, column = place(figure)
        values = ours(figure, cells)
        paper = round(100 * figure.accuracy, 1)
        texts[row][column] = f"- ({paper})"
        if values:
            collapsed = n_collapsed(cells[figure.cell])
            texts[row][column] = f"{spread(values)} [{collapsed}/{len(values)}] ({paper})"
            records.append(record(number, row, column, estimate(values), collapsed, paper))
    if not records:
        return None
    split = "on the split that each column names" if number == 2 else "on the test split"
    caption = (
        f"Accuracy {split}, in percent. {over_seeds(cells[one.cell] for one in shown if one.cell in cells)} "
        "Then come [collapsed seeds/seeds] and (the paper's figure)."
    )
    header = ["", *next(iter(texts.values()))]
    rows = [[row, *columns.values()] for row, columns in texts.items()]
    return ResultTable(_TITLES[number], header, rows, records, _shown_in_full(cells), caption)


def _shown_in_full(cells: Cells) -> list[int]:
    """The conditions that have the recipe's own settings, so that their cell says all about them."""
    return [
        setting(rows, CONDITION)
        for cell, rows in cells.items()
        if setting(rows, CHOSEN) <= {*cell.settings(), *(["data_seed"] if has_own_splits(rows) else [])}
    ]


def control_table(cells: Cells) -> ResultTable:
    controls = {cell: rows for cell, rows in cells.items() if cell.constraint == CONTROL}
    lines = []
    records = []
    for cell, rows in controls.items():
        found = {way: by_seed(rows, f"test_{way}") for way in _DIRECTIONS}
        lines.append([row_name(cell), *map(spread, found.values())])
        records += [record("controls", row_name(cell), way, estimate(found[way]), n_collapsed(rows)) for way in found]
    title = "Controls: shared embeddings without self-play"
    caption = f"Accuracy on the test split, in percent. {over_seeds(controls.values())}" if controls else ""
    return ResultTable(title, ["", *_DIRECTIONS], lines, records, _shown_in_full(controls), caption)


def _effect_row(effect: Effect) -> list[str]:
    gain = effect.gain
    interval = f"{100 * gain.low:+.1f} to {100 * gain.high:+.1f}" if gain.n > 1 else "-"
    about = [HYPOTHESES[effect.test], effect.constraint, str(effect.n_settings), str(gain.n)]
    return [*about, f"{100 * gain.mean:+.1f}", interval, effect.verdict]


def hypothesis_table(cells: Cells) -> ResultTable:
    found = effects(cells)
    title = "The hypotheses: points of test accuracy gained over the baseline"
    header = ["hypothesis", "constraint", "cells", "seeds", "gain", "95% interval", "verdict"]
    records = [record("hypotheses", HYPOTHESES[one.test], one.constraint, one.gain) for one in found]
    caption = (
        "On the test split. A gain is averaged over cells within each seed, and its Student interval is over seeds."
    )
    if any(one.test == AMONG_100 for one in found):
        caption += " The test among 100 is not the paper's, and has only the cells with that many test items."
    return ResultTable(title, header, [*map(_effect_row, found)], records, caption=caption, n_labels=2)


def all_paper_tables(runs: pd.DataFrame) -> list[ResultTable]:
    cells = by_cell(runs)
    tables = [_paper_table(number, cells) for number in _TITLES]
    return [*filter(None, tables), control_table(cells), hypothesis_table(cells)]
