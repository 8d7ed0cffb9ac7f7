"""The record of a repeated game: `trials.csv`, and the figures that follow from it."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from egg_icc.adaptation.words import count_words, tokenise
from egg_icc.adaptation.worlds.world import CONTEXT_SIZE
from egg_icc.data.readers.recorded import read_recorded
from egg_icc.data.readers.recorded_games import MAX_REPETITIONS, RecordedPair
from egg_icc.games.repeated.config import TRIALS
from egg_icc.store.tables import edited, read_csv, to_csv, write_csv

N_REPETITIONS = 6
N_TRIALS = N_REPETITIONS * CONTEXT_SIZE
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
    correct: float | None = None
    choice: str = ""
    frozen_correct: bool | None = None
    bag_of_words_correct: bool | None = None
    recorded_correct: float | None = None
    """In a replay, whether the original listener was right, or the share of a group who were."""
    forgetting: float | None = None
    """On the last trial of a repetition: the accuracy lost so far on unseen contexts."""
    shown: str = ""
    """The order in which a person saw the items."""
    time: str = dataclasses.field(default="", compare=False)
    """When a person's answer arrived, in ISO 8601."""
    seconds: float | None = dataclasses.field(default=None, compare=False)
    """From sending the trial's page until then."""

    @property
    def words(self) -> int:
        return count_words(self.message)


_TIMES = ["time", "seconds"]  # only in a study with people
_COLUMNS = [*(field.name for field in dataclasses.fields(Trial) if field.name not in _TIMES), "words"]


@lru_cache(maxsize=2**16)  # the live page writes the whole file after every trial
def _line(trial: Trial, *times: Any) -> str:
    cells = (getattr(trial, name) for name in _COLUMNS)
    row: list[Any] = [int(cell) if isinstance(cell, bool) else cell for cell in cells]
    return to_csv([*row, *times], [])


def write_trials(path: Path, trials: Iterable[Trial], timed: bool = False) -> None:
    lines = (_line(trial, trial.time, trial.seconds) if timed else _line(trial) for trial in trials)
    write_csv(path, "".join([to_csv(_COLUMNS + _TIMES if timed else _COLUMNS, []), *lines]))


def read_trials(path: Path) -> list[Trial]:
    """Read what `write_trials` stored, in the order of play."""
    trials: dict[tuple[int, str, str, int], Trial] = {}
    for line, cells in read_csv(path, _COLUMNS, _TIMES):
        try:
            trial = Trial(**{name: read(cells.get(name, "")) for name, read in _READERS.items()})
            if not 1 <= trial.repetition <= MAX_REPETITIONS:
                raise ValueError(f"the repetition must be from 1 to {MAX_REPETITIONS}")
            if trials.setdefault((len(trial.game), trial.game.casefold(), trial.game, trial.trial), trial) is not trial:
                raise ValueError(f"game {trial.game} has trial {trial.trial} already")
        except ValueError as error:
            raise edited(path, line, error) from error
    return [trials[key] for key in sorted(trials)]


def stored_trials(folder: Path) -> list[Trial]:
    return read_trials(folder / TRIALS) if (folder / TRIALS).exists() else []


def _truth(cell: str) -> bool | None:
    if cell not in ("", "0", "1"):
        raise ValueError(f"{cell[:60]!r} is not 1 or 0")
    return cell == "1" if cell else None


def _share(cell: str) -> float | None:
    return float(cell) if cell.startswith("0.") else _truth(cell)


_BY_TYPE: dict[Any, Callable[[str], Any]] = {
    str: str,
    int: int,
    bool | None: _truth,
    float | None: lambda cell: float(cell) if cell else None,
}
_READERS = {field.name: _BY_TYPE[field.type] for field in dataclasses.fields(Trial)}
_READERS |= {"correct": _truth, "recorded_correct": _share}


def recorded_trials(
    path: str | Path, columns: str | None = None, encoding: str | None = None
) -> tuple[list[Trial], list[str]]:
    """The trials in a user's table of recorded games, and a line that says how it was read."""
    recording = read_recorded(path, columns, encoding)
    return [trial for pair in recording.pairs for trial in trials_of(pair)], [f"{path}: {recording.note}"]


def trials_of(pair: RecordedPair) -> list[Trial]:
    """Each pair is a game of its own, since a model adapts to one partner."""
    return [
        Trial(pair.name, one.number, one.repetition, one.context, one.target, one.message, one.correct, **one.measured)
        for one in pair.trials
    ]


def by_game(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    games = defaultdict(list)
    for trial in trials:
        games[trial.game].append(trial)
    return dict(games)


def unfinished_games(trials: Sequence[Trial], conditions: Mapping[str, str] | None = None) -> list[str]:
    """Those that end before the last repetition of any game of their condition.

    A person in our live game must have played every trial.
    """
    games = by_game(trials)
    conditions = conditions or {}
    longest = defaultdict[str | None, int](int)
    last = {name: max(trial.repetition for trial in game) for name, game in games.items()}
    for name in games:
        longest[conditions.get(name)] = max(longest[conditions.get(name)], last[name])
    return [
        name
        for name, game in games.items()
        if (len(game) < N_TRIALS if game[0].shown else last[name] < longest[conditions.get(name)])
    ]


def lacks_forgetting(game: Sequence[Trial]) -> bool:
    """Whether one of the whole repetitions in a game with a person has no such figure."""
    return any(trial.forgetting is None for trial in game[CONTEXT_SIZE - 1 :: CONTEXT_SIZE])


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
