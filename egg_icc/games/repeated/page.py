"""The page of a repeated game, or of several that are compared."""

import dataclasses
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from egg_icc.adaptation.worlds.world import embedded_world
from egg_icc.data.readers.picture_files import picture_folder, pictures_beside
from egg_icc.games.repeated.conditions import StoredGames, games_table, trials_in
from egg_icc.games.repeated.config import PLAYERS, TRIALS
from egg_icc.games.repeated.live.people import People
from egg_icc.games.repeated.picture_links import picture_folders
from egg_icc.games.repeated.regressions import (
    ablation_regression,
    accuracy_regression,
    bootstrap,
    words_regression,
)
from egg_icc.games.repeated.replay import targets_of
from egg_icc.games.repeated.trials import BASELINES, Trial, by_game, measure
from egg_icc.reporting.page import embed, figure, legend_above, look, render, wrapped
from egg_icc.reporting.thumbnails import from_folder, thumbnail

_TEMPLATES = Path(__file__).with_name("templates")
_N_DIALOGUES = 3
_MOST_GAMES_TO_FIT = 300
_MEASURES = {
    "correct": "Accuracy",
    "words": "Words per message",
    "overlap": "Word overlap between items",
    "forgetting": "Accuracy lost on unseen contexts",
}
_BASELINE_NAMES = {"frozen": "frozen model", "bag_of_words": "bag of words", "recorded": "recorded listener"}
_SPREAD = 0.3  # of a repetition: curves lie side by side, so that none hides another


@dataclass(frozen=True)
class _Line:
    label: str
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n_games: int
    n_measured: int
    """The games that have a figure for the last repetition."""


def _baselines(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """The other listeners of the same messages, each as a condition of its own."""
    return {
        _BASELINE_NAMES[name]: [dataclasses.replace(one, correct=getattr(one, f"{name}_correct")) for one in trials]
        for name in BASELINES
        if any(getattr(one, f"{name}_correct") is not None for one in trials)
    }


def _lines(conditions: dict[str, list[Trial]], name: str, games: dict[str, str]) -> list[_Line]:
    means = {label: measure(trials, name) for label, trials in conditions.items()}
    drawn = {label: [games[pair] for pair in by_game(trials)] for label, trials in conditions.items()}
    lines = [
        _Line(label, *bootstrap(one, drawn[label]), len(one), int(np.isfinite(one[:, -1]).sum()))
        for label, one in means.items()
    ]
    return [line for line in lines if not np.isnan(line.mean).all()]


def _plot(name: str, lines: Sequence[_Line]) -> str:
    scale = 1 if name == "words" else 100
    with figure() as drawn:
        axes = drawn.add_subplot()
        for number, line in enumerate(lines):
            repetitions = np.arange(1, len(line.mean) + 1) + _SPREAD * ((number + 0.5) / len(lines) - 0.5)
            style: Any = look(number) | {"zorder": 3 - number / len(lines), "clip_on": False}
            axes.plot(repetitions, scale * line.mean, label=line.label, **style)
            band = scale * line.low, scale * line.high
            axes.fill_between(repetitions, *band, color=style["color"], alpha=0.18, linewidth=0)
        axes.set(xlabel="repetition", ylabel=wrapped([_MEASURES[name].lower() + " (%)" * (scale > 1)], 28)[0][0])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if name == "forgetting":
            axes.set_ylim(min(axes.get_ylim()[0], -1), max(axes.get_ylim()[1], 5))
        else:
            axes.set_ylim(0, None if name == "words" else 103)
        if len(lines) > 1:
            legend_above(axes)
        return embed(drawn, _MEASURES[name])


def _thumbnails(run: StoredGames, names: Sequence[str], images: Path | None) -> dict[str, str]:
    """The `src` of each picture that can be found, in `images` or else where the run had them."""
    if images:
        return from_folder(images, names)
    folders = list(picture_folders(run.folder, run.settings) if run.settings else [pictures_beside(run.folder)])
    if any(folders):
        found = (from_folder(folder, names) for folder in folders if folder and folder.is_dir())
        return next(filter(None, found), {})
    if run.settings.get("agent") or not any(name.startswith("scene_") for name in names):
        return {}
    world = embedded_world()
    return {name: thumbnail(world.picture(item)) for item, name in enumerate(world.names) if name in names}


def _dialogues(games: pd.DataFrame, images: Path | None) -> list[dict[str, Any]]:
    """The first games, not the best: for each, every item's trials and picture."""
    dialogues = []
    for title, game in itertools.islice(games.groupby("title", sort=False), _N_DIALOGUES):
        run = game.run.iloc[0]
        trials = trials_in(game)
        targets = targets_of(trials)
        rows = {target: [one for one in trials if one.target == target] for target in targets}
        pictures = _thumbnails(run, targets, images)
        dialogues.append({"name": title, "speaker": run.who("speaker"), "pictures": pictures, "rows": rows})
    return dialogues


def _in_brief(trials: Sequence[Trial]) -> dict[str, Any]:
    judged = [trial.correct for trial in trials if trial.correct is not None]
    figures = {"accuracy": fmean(judged) if judged else None, "words": fmean(trial.words for trial in trials)}
    return {"games": {name: len(game) for name, game in by_game(trials).items()}, "trials": len(trials), **figures}


def _first_games(conditions: dict[str, list[Trial]]) -> dict[str, list[Trial]]:
    return {
        label: [one for game in list(by_game(trials).values())[:_MOST_GAMES_TO_FIT] for one in game]
        for label, trials in conditions.items()
    }


def _holds_games(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in (TRIALS, PLAYERS))  # noqa: PTH113 (never raises)


def repeated_page(
    folder: Path, columns: str | None = None, encoding: str | None = None, images: str | None = None
) -> str:
    """For a table of games, a folder of games, or a folder whose sub-folders are."""
    folders = [folder] if folder.is_file() or _holds_games(folder) else filter(_holds_games, sorted(folder.iterdir()))
    runs = [StoredGames.read(one, columns, encoding) for one in folders]
    n_lookers = 0
    for run in runs:
        played = by_game(run.trials)
        n_lookers += sum(one.games[0] not in played for one in People(run.folder).all)
    shared = {
        name: value for name, value in runs[0].settings.items() if all(r.settings.get(name) == value for r in runs)
    }
    frame = {"name": folder.resolve().name, "settings": shared, "n_lookers": n_lookers}
    runs = [run for run in runs if run.trials]
    if not runs:
        return render(_TEMPLATES / "no_trial.html", **frame)
    games = games_table(runs)
    is_apart = games.apart != ""
    counted = games if is_apart.all() else games[~is_apart]
    conditions = {str(label): trials_in(some) for label, some in counted.groupby("condition", sort=False)}
    first_label, first = next(iter(conditions.items()))
    first_games = counted[counted.condition == first_label]
    first_run = first_games.run.iloc[0]
    is_one_condition = games.condition.nunique() == 1

    def credited(role: str) -> dict[str, list[Trial]]:
        return {first_run.who(role): first} if is_one_condition else conditions

    is_heard = len(conditions) == 1 and first_run.who("speaker") != "model"
    listeners = credited("listener") | (_baselines(first) if is_heard else {})
    models = {"model": first} if is_one_condition else conditions
    subjects = {
        "correct": listeners,
        "words": credited("speaker"),
        "overlap": credited("speaker"),
        "forgetting": models,
    }
    origins = dict(zip(games.title, games.recorded_game, strict=True))
    apart = games[is_apart].groupby(["condition", "apart"], sort=False)
    lines = {name: _lines(subjects[name], name, origins) for name in _MEASURES}
    is_ablation = len(conditions) > 1 and all(run.settings for run in runs) and "ablate" not in shared
    return render(
        _TEMPLATES / "repeated.html",
        **frame,
        n_games={label: len(by_game(trials)) for label, trials in conditions.items()},
        apart=[(label, kind, _in_brief(trials_in(some))) for (label, kind), some in apart],
        none_finished=is_apart.all(),
        under_way=any(run.is_under_way for run in runs),
        blind=any(run.settings.get("replay") and not run.settings["model"] for run in runs),
        measures=[(name, _MEASURES[name], some, _plot(name, some)) for name, some in lines.items() if some],
        dialogues=_dialogues(first_games, picture_folder(images) if images else None),
        accuracy_model=accuracy_regression(_first_games(listeners)),
        ablation_model=ablation_regression(_first_games(conditions)) if is_ablation else None,
        words_model=words_regression(_first_games(conditions)),
        most_games_to_fit=_MOST_GAMES_TO_FIT,
    )
