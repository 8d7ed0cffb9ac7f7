"""The page's table for the control on a Transformer's positions."""

import pandas as pd

from egg_icc.experiments.conditions import setting
from egg_icc.reporting.tables import spread
from results.recipes import row_of
from results.stored import WAYS, accuracy, diagnosed, stored, table

VARIED = ("position_scale", "item_scale", "kept_weights")


def row(runs: pd.DataFrame) -> list[str]:
    return [
        f"{row_of(runs).removeprefix('Transformer, ')}, {setting(runs, 'constraint')}",
        *(str(setting(runs, name)) for name in VARIED),
        *(spread(accuracy(runs, way)) for way in WAYS),
        f"{100 * min(accuracy(runs, 'swapped')):.0f}",
        spread(accuracy(runs, "own")),
        f"{diagnosed(runs, 'start', 'information'):.2f}",
        f"{diagnosed(runs, 'end', 'vocabulary'):.0f}",
    ]


def place(runs: pd.DataFrame) -> tuple:
    settings = runs.iloc[0]
    first = settings["dataset"] == "concepts", settings["roles"] == "both", settings["constraint"]
    return *first, -settings["position_scale"], settings["item_scale"], settings["kept_weights"]


def tables() -> dict[str, str]:
    header = ["game", *(name.replace("_", " ") for name in VARIED), *WAYS, "swapped, lowest seed", "own messages"]
    header += ["information at the start", "vocabulary at the end"]
    return {"positions": table(header, map(row, sorted(stored("positions"), key=place)))}
