"""The internal-consistency paper's tables and hypotheses, with our figures."""

from collections.abc import Mapping, Sequence

from egg_icc.games.reference.hypotheses import HYPOTHESES, effects
from egg_icc.games.reference.paper import CONTROL, NO_SELF_PLAY, Cell, Figure, by_cell, figures
from egg_icc.metrics.intervals import estimate
from egg_icc.reporting.tables import over_seeds, record, spread
from egg_icc.runs.game import ResultTable
from egg_icc.runs.measures import Group

ARCHS = {"rnn": "LSTM", "transformer": "Transformer", "gru": "GRU"}
_TITLES = {
    2: "Table 2: architectures, without self-play",
    3: "Table 3: new items, trained direction",
    4: "Table 4: new roles, swapped direction",
}


def ours(figure: Figure, cells: Mapping[Cell, Group]) -> list[float]:
    """Our accuracy for one of the paper's figures, for each seed."""
    group = cells.get(figure.cell)
    return [] if group is None else list(group.values(figure.split, figure.direction, "mean").values())


def place(figure: Figure) -> tuple[str, str]:
    """A figure's row and column in its table."""
    arch, dataset, constraint, _ = figure.cell
    if figure.table == 2:
        return ("Symmetric " if constraint == NO_SELF_PLAY else "") + ARCHS[arch], f"{dataset.upper()} {figure.split}"
    return row_name(figure.cell), constraint


def row_name(cell: Cell) -> str:
    return f"{ARCHS[cell.arch]}, {cell.dataset.upper()}" + (", both roles" if cell.roles == "both" else "")


def paper_tables(cells: Mapping[Cell, Group]) -> list[ResultTable]:
    tables = []
    for number, title in _TITLES.items():
        shown, rows = [figure for figure in figures() if figure.table == number], dict[str, dict[str, str]]()
        records = []
        for figure in shown:
            (row, column), values = place(figure), ours(figure, cells)
            seeds = f" [{cells[figure.cell].collapsed}/{len(values)}]" if values else ""
            rows.setdefault(row, {})[column] = f"{spread(values)}{seeds} ({100 * figure.accuracy:.1f})"
            if values:
                collapsed, paper = cells[figure.cell].collapsed, round(100 * figure.accuracy, 1)
                records.append(record(number, row, column, estimate(values), collapsed, paper))
        if records:
            header, texts = ["", *next(iter(rows.values()))], [[row, *one.values()] for row, one in rows.items()]
            covers = [group for cell, group in cells.items() if _has_the_recipes_settings(cell, group)]
            split = "on the split that each column names" if number == 2 else "on the test split"
            caption = (
                f"Accuracy {split}, in percent. {over_seeds(cells[one.cell] for one in shown if one.cell in cells)} "
                "Then come [collapsed seeds/seeds] and (the paper's figure)."
            )
            tables.append(ResultTable(title, header, texts, records, covers, caption))
    return tables


def _has_the_recipes_settings(cell: Cell, group: Group) -> bool:
    return set(group.own_settings) <= {*cell.settings(), *(["data_seed"] if group.own_splits else [])}


def control_table(cells: Mapping[Cell, Group]) -> ResultTable:
    controls, rows, records = {cell: group for cell, group in cells.items() if cell.constraint == CONTROL}, [], []
    for cell, group in controls.items():
        found = {way: list(group.values("test", way, "mean").values()) for way in HYPOTHESES}
        rows.append([row_name(cell), *map(spread, found.values())])
        records += [record("controls", row_name(cell), way, estimate(found[way]), group.collapsed) for way in found]
    covers = [group for cell, group in controls.items() if _has_the_recipes_settings(cell, group)]
    caption = f"Accuracy on the test split, in percent. {over_seeds(controls.values())}" if controls else ""
    return ResultTable(
        "Controls: shared embeddings without self-play", ["", *HYPOTHESES], rows, records, covers, caption
    )


def hypothesis_table(cells: Mapping[Cell, Group]) -> ResultTable:
    found = effects(cells)
    rows = [
        [HYPOTHESES[e.direction], e.constraint, str(e.n_settings), str(e.gain.n), f"{100 * e.gain.mean:+.1f}"]
        + ["-" if e.gain.n < 2 else " to ".join(f"{100 * (e.gain.mean + side * e.gain.ci95):+.1f}" for side in (-1, 1))]
        + [e.verdict]
        for e in found
    ]
    header = ["hypothesis", "constraint", "cells", "seeds", "gain", "95% interval", "verdict"]
    records = [record("hypotheses", HYPOTHESES[e.direction], e.constraint, e.gain) for e in found]
    caption = (
        "On the test split. A gain is averaged over cells within each seed, and its Student interval is over seeds."
    )
    title = "The hypotheses: points of test accuracy gained over the baseline"
    return ResultTable(title, header, rows, records, caption=caption, n_labels=2)


def all_paper_tables(groups: Sequence[Group]) -> list[ResultTable]:
    cells = by_cell(groups)
    return [*paper_tables(cells), control_table(cells), hypothesis_table(cells)]
