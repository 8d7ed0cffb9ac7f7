"""The runs in this folder, and small tables of them."""

import statistics
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from egg_icc.experiments.collecting import PACKED, read_results
from egg_icc.experiments.conditions import by_condition, by_game, by_seed
from egg_icc.games.catalogue import GAMES
from egg_icc.reporting.formats import markdown
from egg_icc.runs.game import ResultTable
from egg_icc.store.files import read_json

HERE = Path(__file__).parent
IMAGES = HERE.parent / "docs" / "images"
WAYS = ("trained", "swapped")
NEAR = "near_centred"
"""The test against near distractors that the stored runs have. A run of today has `near` in its place."""


def all_runs(grid: str) -> pd.DataFrame:
    ((_, runs),) = by_game(read_results(HERE / f"{grid}{PACKED}", GAMES), GAMES)
    return runs


def stored(grid: str) -> list[pd.DataFrame]:
    """The runs of each condition."""
    return by_condition(all_runs(grid))


def figure_of(runs: pd.DataFrame, *keys: str) -> pd.Series:
    """By seed, given its place in a result."""
    return by_seed(runs, "_".join(keys))


def searched() -> dict[str, dict]:
    """The record of each row of the search, by its name."""
    return read_json(HERE / "search.json")["rows"]


def accuracy(runs: pd.DataFrame, *keys: str) -> list[float]:
    """Each seed's figure on test items."""
    return list(figure_of(runs, "test", *keys))


def diagnosed(runs: pd.DataFrame, *keys: str) -> float:
    """A measure of --diagnose, as the mean over seeds."""
    return statistics.mean(figure_of(runs, "diagnosis", *keys))


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    return markdown(ResultTable("", [*header], [[*row] for row in rows]))
