"""The runs in this folder, and small tables of them."""

import functools
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from egg_icc.experiments.collecting import PACKED, read_results
from egg_icc.experiments.conditions import by_condition, by_game, by_seed, setting
from egg_icc.games.catalogue import GAMES
from egg_icc.reporting.formats import markdown
from egg_icc.reporting.tables import spread
from egg_icc.runs.game import ResultTable
from egg_icc.store.files import read_json

HERE = Path(__file__).parent
IMAGES = HERE.parent / "docs" / "images"
WAYS = ("trained", "swapped")


@functools.cache
def all_runs(grid: str) -> pd.DataFrame:
    ((_, runs),) = by_game(read_results(HERE / f"{grid}{PACKED}", GAMES), GAMES)
    return runs


def stored(grid: str) -> list[pd.DataFrame]:
    """The runs of each condition."""
    return by_condition(all_runs(grid))


def condition(grid: str, **settings: object) -> pd.DataFrame:
    """The runs of the one condition that has these settings."""
    (runs,) = (one for one in stored(grid) if all(setting(one, name) == value for name, value in settings.items()))
    return runs


def figure_of(runs: pd.DataFrame, *keys: str) -> pd.Series:
    """By seed, given its place in a result."""
    name = "_".join(keys)
    if name not in runs:
        raise KeyError(f"no stored run of this grid has the figure {name}")
    return by_seed(runs, name)


def searched() -> dict[str, dict]:
    """The record of each row of the search, by its name."""
    return read_json(HERE / "search.json")["rows"]


def percent(runs: pd.DataFrame, *keys: str) -> str:
    """`87.4 ± 1.2`, given a figure's place in a result."""
    return spread(figure_of(runs, *keys))


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    return markdown(ResultTable("", [*header], [[*row] for row in rows]))
