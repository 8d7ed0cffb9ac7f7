"""The page of a repeated game, or of several that are compared."""

import dataclasses
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from egg_icc.adaptation.repeated.regressions import accuracy_regression, bootstrap, words_regression
from egg_icc.adaptation.repeated.trials import BASELINES, Trial, by_game, measure, read_trials, recorded_trials
from egg_icc.reporting.page import embed, figure, render
from egg_icc.settings.flags import science
from egg_icc.settings.repeated import TRIALS, RepeatedConfig
from egg_icc.store.folders import CONFIG, RESULT, read_config

_N_DIALOGUES = 3
_MOST_GAMES_TO_FIT = 300
_MEASURES = {
    "correct": "Accuracy",
    "words": "Words per message",
    "overlap": "Word overlap between items",
    "forgetting": "Accuracy lost on unseen contexts",
}
_BASELINE_NAMES = {"frozen": "frozen model", "bag_of_words": "bag of words", "recorded": "recorded listener"}
_DEFAULTS = science(RepeatedConfig())


@dataclass(frozen=True)
class _Run:
    settings: dict[str, Any]
    """Empty for a table of trials that has no `config.json`."""
    trials: list[Trial]
    finished: bool


@dataclass(frozen=True)
class _Line:
    label: str
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _load(folder: Path, columns: str | None, encoding: str | None) -> _Run:
    """A table with no `config.json` beside it is the user's own."""
    if not (folder / CONFIG).is_file():
        trials, notes = recorded_trials(folder / TRIALS, columns, encoding)
        print(*notes, file=sys.stderr)
        return _Run({}, trials, finished=True)
    settings = science(read_config(folder, RepeatedConfig)[0])
    return _Run(settings, read_trials(folder / TRIALS), finished=(folder / RESULT).is_file())


def _conditions(runs: Sequence[_Run]) -> dict[str, list[Trial]]:
    """Runs that differ only in seed or size are pooled. The condition that is nearest to the defaults comes first."""
    pooled = ("random_seed", "n_games")
    varied = [
        name for name in _DEFAULTS if name not in pooled and len({str(run.settings.get(name)) for run in runs}) > 1
    ]
    conditions: dict[str, dict[tuple[str, str, int], Trial]] = {}
    for run in sorted(runs, key=lambda run: sum(run.settings.get(name) != _DEFAULTS[name] for name in varied)):
        default = "model" if run.settings else "listener"
        label = ", ".join(f"{name} {run.settings.get(name)}" for name in varied) or default
        # Every seed of a replay hears the same games, which must not count as independent.
        same_games = len(runs) == 1 or run.settings.get("replay") is not None
        seed = str(run.settings.get("random_seed"))
        for trial in run.trials:
            game = trial.game if same_games else f"{trial.game} of seed {seed}"
            conditions.setdefault(label, {})[seed, game, trial.trial] = dataclasses.replace(trial, game=game)
    return {label: list(trials.values()) for label, trials in conditions.items()}


def _baselines(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """The other listeners of the same messages, each as a condition of its own."""
    return {
        _BASELINE_NAMES[name]: [dataclasses.replace(one, correct=getattr(one, f"{name}_correct")) for one in trials]
        for name in BASELINES
        if any(getattr(one, f"{name}_correct") is not None for one in trials)
    }


def _lines(conditions: dict[str, list[Trial]], name: str) -> list[_Line]:
    lines = [_Line(label, *bootstrap(measure(trials, name))) for label, trials in conditions.items()]
    return [line for line in lines if not np.isnan(line.mean).all()]


def _plot(name: str, lines: Sequence[_Line]) -> str:
    with figure(4.6, 2.8) as drawn:
        axes = drawn.add_subplot()
        for line in lines:
            repetitions = np.arange(1, len(line.mean) + 1)
            (path,) = axes.plot(repetitions, line.mean, marker="o", markersize=4, label=line.label)
            axes.fill_between(repetitions, line.low, line.high, color=path.get_color(), alpha=0.18, linewidth=0)
        axes.set_xlabel("Repetition")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if name == "forgetting":
            axes.set_ylim(min(axes.get_ylim()[0], -0.01), max(axes.get_ylim()[1], 0.05))
        else:
            axes.set_ylim(0, None if name == "words" else 1.03)
        if name != "words":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if len(lines) > 1:
            axes.legend(fontsize=8)
        return embed(drawn)


def _dialogues(trials: Sequence[Trial]) -> dict[str, dict[str, list[Trial]]]:
    """The first games, not the best: for each, every item's trials."""
    games = list(by_game(trials).items())[:_N_DIALOGUES]
    return {
        name: {target: [one for one in game if one.target == target] for target in sorted({one.target for one in game})}
        for name, game in games
    }


def _first_games(conditions: dict[str, list[Trial]]) -> dict[str, list[Trial]]:
    return {
        label: [one for game in list(by_game(trials).values())[:_MOST_GAMES_TO_FIT] for one in game]
        for label, trials in conditions.items()
    }


def repeated_page(folder: Path, columns: str | None = None, encoding: str | None = None) -> str:
    """For a folder with a `trials.csv`, or one whose sub-folders have them."""
    own = folder / TRIALS
    paths = [own] if own.is_file() else sorted(folder.glob(f"*/{TRIALS}"))
    runs = [_load(path.parent, columns, encoding) for path in paths]
    conditions = _conditions(runs)
    first = next(iter(conditions.values()))
    listeners = conditions | (_baselines(first) if len(conditions) == 1 else {})
    lines = {name: _lines(listeners if name == "correct" else conditions, name) for name in _MEASURES}
    shared = {
        name: value for name, value in runs[0].settings.items() if all(r.settings.get(name) == value for r in runs)
    }
    return render(
        "repeated.html",
        name=folder.resolve().name,
        settings=shared,
        n_games={label: len(by_game(trials)) for label, trials in conditions.items()},
        unfinished=not all(run.finished for run in runs),
        replayed=any(run.settings.get("replay") for run in runs),
        measures=[(name, _MEASURES[name], some, _plot(name, some)) for name, some in lines.items() if some],
        dialogues=_dialogues(first),
        accuracy_model=accuracy_regression(_first_games(listeners)),
        words_model=words_regression(_first_games(conditions)),
        most_games_to_fit=_MOST_GAMES_TO_FIT,
    )
