"""The runs in this folder, and small tables of them."""

import statistics
from collections.abc import Iterable
from pathlib import Path

from egg_icc.experiments.collecting import PACKED, collect
from egg_icc.games.catalogue import GAMES
from egg_icc.reporting.tables import markdown
from egg_icc.runs.game import ResultTable
from egg_icc.runs.measures import Group
from egg_icc.store.files import read_json

HERE = Path(__file__).parent
IMAGES = HERE.parent / "docs" / "images"
WAYS = ("trained", "swapped")


def stored(grid: str) -> list[Group]:
    return collect(HERE / f"{grid}{PACKED}", GAMES)


def searched() -> dict[str, dict]:
    """The record of each row of the search, by its name."""
    return read_json(HERE / "search.json")["rows"]


def accuracy(group: Group, *keys: str) -> list[float]:
    """Each seed's figure on test items."""
    return list(group.values("test", *keys, "mean").values())


def diagnosed(group: Group, *keys: str) -> float:
    """A measure of --diagnose, as the mean over seeds."""
    return statistics.mean(group.values("diagnosis", *keys).values())


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    return markdown(ResultTable("", [*header], [[*row] for row in rows]))
