"""The record of a repeated game: `trials.csv`, and the figures that follow from it."""

import dataclasses
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any
from unicodedata import normalize

import numpy as np

from egg_icc.adaptation.words import tokenise
from egg_icc.data.tables import MISSING, Table, read_table
from egg_icc.data.text import usual_spellings
from egg_icc.storage import to_csv, write_csv

MAX_REPETITIONS = 100
BASELINES = ("frozen", "bag_of_words", "recorded")


@dataclass(frozen=True)
class Trial:
    """One row of `trials.csv`. A field is None where it was not measured."""

    game: str
    trial: int
    repetition: int
    context: str
    target: str
    message: str
    correct: bool | None = None
    choice: str = ""
    frozen_correct: bool | None = None
    bag_of_words_correct: bool | None = None
    recorded_correct: bool | None = None
    """In a replay, whether the original listener was right."""
    forgetting: float | None = None
    """On the last trial of a repetition: the accuracy lost so far on unseen contexts."""
    shown: str = ""
    """The order in which a person saw the items."""

    @property
    def words(self) -> int:
        return len(self.message.split())


_COLUMNS = [*(field.name for field in dataclasses.fields(Trial)), "words"]


@lru_cache(maxsize=2**16)  # the live page writes the whole file after every trial
def _line(trial: Trial) -> str:
    cells = (getattr(trial, name) for name in _COLUMNS)
    row: list[Any] = [int(cell) if isinstance(cell, bool) else cell for cell in cells]
    return to_csv(row, [])


def write_trials(path: Path, trials: Iterable[Trial]) -> None:
    write_csv(path, "".join([to_csv(_COLUMNS, []), *map(_line, trials)]))


def _optional(table: Table, name: str, read: Callable[[Table, str], Sequence[Any]]) -> list[Any]:
    rows = [row for row, cell in enumerate(table.columns.get(name, [])) if cell and cell.casefold() not in MISSING]
    filled = Table(table.path, {name: [table[name][row] for row in rows]}, [table.lines[row] for row in rows])
    values = dict(zip(rows, read(filled, name), strict=True)) if rows else {}
    return [values.get(row) for row in range(len(table))]


def read_trials(path: str | Path) -> list[Trial]:
    """Read `trials.csv` or recorded games, in the order of play. It needs `game`, `trial`, `target` and `message`.

    Without a `repetition` column, a trial's repetition is the number of times that its target has come up.
    """
    table = read_table(path, required=("game", "trial", "target", "message"))
    columns: dict[str, list[Any]] = {
        name: table.columns.get(name, [""] * len(table))
        for name in ("game", "context", "target", "message", "choice", "shown")
    }
    for name in ("correct", *(f"{baseline}_correct" for baseline in BASELINES)):
        columns[name] = _optional(table, name, Table.booleans)
    columns["forgetting"] = _optional(table, "forgetting", Table.numbers)
    columns["trial"] = table.integers("trial")
    columns["repetition"] = table.integers("repetition") if "repetition" in table else [None] * len(table)
    columns["game"] = [re.sub(r"^(\d+)[.,]0$", r"\1", normalize("NFKC", game)) for game in columns["game"]]
    if gap := next((game for game in columns["game"] if game.casefold() in MISSING), None):
        raise table.error(columns["game"].index(gap), f"column 'game' holds {gap!r}; say which game this trial is of")
    for name in ("game", "target"):
        if "" in columns[name]:
            raise table.error(columns[name].index(""), f"column {name!r} is empty")
        if "bag_of_words_correct" not in table:  # in a file of our own, `Bank` and `bank` may be two items
            columns[name] = [*map(usual_spellings(columns[name]).get, columns[name])]
    first_repetition = 0 if 0 in columns["repetition"] else 1

    games: dict[str, dict[int, int]] = defaultdict(dict)
    for row, (game, number) in enumerate(zip(columns["game"], columns["trial"], strict=True)):
        if games[game].setdefault(number, row) != row:
            raise table.error(
                row, f"game {game} has trial {number} already, on line {table.lines[games[game][number]]}"
            )
    trials = []
    for game in sorted(games, key=lambda game: (len(game), game.casefold())):
        times: dict[str, int] = defaultdict(int)
        for _, row in sorted(games[game].items()):
            cells = {name: column[row] for name, column in columns.items()}
            times[cells["target"]] += 1
            given = cells["repetition"]
            cells["repetition"] = times[cells["target"]] if given is None else given + 1 - first_repetition
            if not 1 <= cells["repetition"] <= MAX_REPETITIONS:
                raise table.error(row, f"the repetition must be from 1 to {MAX_REPETITIONS}")
            trials.append(Trial(**cells))
    return trials


def by_game(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    games = defaultdict(list)
    for trial in trials:
        games[trial.game].append(trial)
    return dict(games)


def overlap(messages: Iterable[str]) -> float:
    """The mean over pairs of |u ∩ v| / min(|u|, |v|) (appendix D).

    >>> overlap(["a red star", "star"]), overlap(["red star", "blue star"])
    (1.0, 0.5)
    """
    bags = [bag for bag in (set(tokenise(message)) for message in messages) if bag]
    shares = [len(one & other) / min(len(one), len(other)) for one, other in combinations(bags, 2)]
    return fmean(shares) if shares else math.nan


def measure(trials: Sequence[Trial], name: str) -> np.ndarray:
    """`[games, repetitions]`: the mean of a field of `Trial`, or `overlap`. NaN where there is no value."""
    games = by_game(trials)
    means = np.full((len(games), max(trial.repetition for trial in trials)), math.nan)
    for row, game in zip(means, games.values(), strict=True):
        for repetition in {trial.repetition for trial in game}:
            those = [trial for trial in game if trial.repetition == repetition]
            if name == "overlap":
                row[repetition - 1] = overlap(trial.message for trial in those)
            elif values := [getattr(trial, name) for trial in those if getattr(trial, name) is not None]:
                row[repetition - 1] = fmean(values)
    return means


def curve(trials: Sequence[Trial], name: str) -> list[float | None]:
    """The mean of `measure` over games, for each repetition."""
    columns = (column[~np.isnan(column)] for column in measure(trials, name).T)
    return [float(column.mean()) if len(column) else None for column in columns]


def summarise(trials: Sequence[Trial]) -> dict[str, Any]:
    """The figures of `result.json`."""
    baselines = {name: curve(trials, f"{name}_correct") for name in BASELINES}
    return {
        "n_games": len(by_game(trials)),
        "accuracy": curve(trials, "correct"),
        "words": curve(trials, "words"),
        "overlap": curve(trials, "overlap"),
        "forgetting": curve(trials, "forgetting")[-1],
        "baselines": {name: values for name, values in baselines.items() if set(values) != {None}},
    }
