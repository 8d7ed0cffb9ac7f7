"""The page's table for the plus recipe."""

import pandas as pd

from egg_icc.experiments.conditions import setting
from egg_icc.games.reference.paper import Cell
from egg_icc.games.reference.paper_tables import row_name
from results.stored import WAYS, percent, stored, table


def _row_of(runs: pd.DataFrame) -> str:
    return row_name(Cell(*(setting(runs, name) for name in Cell._fields)))


def tables() -> dict[str, str]:
    rows = [
        [_row_of(runs), *(percent(runs, test, way) for test in ("test", "test_near") for way in WAYS)]
        for runs in sorted(stored("plus"), key=_row_of)
    ]
    return {"plus": table(["", *WAYS, *(f"near, {way}" for way in WAYS)], rows)}
