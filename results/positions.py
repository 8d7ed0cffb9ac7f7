"""The page's table for the control on a Transformer's positions."""

from egg_icc.reporting.tables import spread
from egg_icc.runs.measures import Group
from results.recipes import setting
from results.stored import WAYS, accuracy, diagnosed, stored, table

VARIED = ("position_scale", "item_scale", "kept_weights")


def row(group: Group) -> list[str]:
    return [
        f"{setting(group).removeprefix('Transformer, ')}, {group.settings['constraint']}",
        *(str(group.settings[name]) for name in VARIED),
        *(spread(accuracy(group, way)) for way in WAYS),
        f"{100 * min(accuracy(group, 'swapped')):.0f}",
        spread(accuracy(group, "own")),
        f"{diagnosed(group, 'start', 'information'):.2f}",
        f"{diagnosed(group, 'end', 'vocabulary'):.0f}",
    ]


def place(group: Group) -> tuple:
    settings = group.settings
    first = settings["dataset"] == "concepts", settings["roles"] == "both", settings["constraint"]
    return *first, -settings["position_scale"], settings["item_scale"], settings["kept_weights"]


def tables() -> dict[str, str]:
    header = ["game", *(name.replace("_", " ") for name in VARIED), *WAYS, "swapped, lowest seed", "own messages"]
    header += ["information at the start", "vocabulary at the end"]
    return {"positions": table(header, map(row, sorted(stored("positions"), key=place)))}
