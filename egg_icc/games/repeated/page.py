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
from matplotlib.ticker import MaxNLocator

from egg_icc.adaptation.worlds.world import embedded_world
from egg_icc.data.readers.picture_files import picture_folder, pictures_beside
from egg_icc.games.repeated.conditions import Condition, StoredGames, conditions_of
from egg_icc.games.repeated.config import PLAYERS, TRIALS
from egg_icc.games.repeated.live.people import People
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
    drawn = {label: [games.get(pair, pair) for pair in by_game(trials)] for label, trials in conditions.items()}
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
    settings = run.settings
    if folder := images or settings.get("images") or (settings.get("captions") and Path(settings["captions"]).parent):
        return from_folder(Path(folder).expanduser(), names)
    if folder := pictures_beside(settings.get("replay") or run.folder) if not settings or settings["replay"] else None:
        return from_folder(folder, names)
    if settings.get("agent") or not any(name.startswith("scene_") for name in names):
        return {}
    world = embedded_world()
    return {name: thumbnail(world.picture(item)) for item, name in enumerate(world.names) if name in names}


def _dialogues(trials: Sequence[Trial], condition: Condition, images: Path | None) -> list[dict[str, Any]]:
    """The first games, not the best: for each, every item's trials and picture."""
    return [
        {
            "name": name,
            "speaker": condition.source[name].who("speaker"),
            "pictures": _thumbnails(condition.source[name], targets_of(game), images),
            "rows": {target: [one for one in game if one.target == target] for target in targets_of(game)},
        }
        for name, game in list(by_game(trials).items())[:_N_DIALOGUES]
    ]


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
    """For a folder of games, or one whose sub-folders are."""
    folders = [folder] if _holds_games(folder) else filter(_holds_games, sorted(folder.iterdir()))
    runs = [StoredGames.read(one, columns, encoding) for one in folders]
    n_lookers = 0
    for run in runs:
        people, games = People(run.folder), by_game(run.trials)
        people.move_ids_out(games)
        n_lookers += sum(one.games[0] not in games for one in people.all)
    shared = {
        name: value for name, value in runs[0].settings.items() if all(r.settings.get(name) == value for r in runs)
    }
    frame = {"name": folder.resolve().name, "settings": shared, "n_lookers": n_lookers}
    if not (runs := [run for run in runs if run.trials]):
        return render(_TEMPLATES / "no_trial.html", **frame)
    everything = conditions_of(runs)
    counted = {label: one.trials for label, one in everything.items() if one.trials}
    conditions = counted or {label: [*itertools.chain(*one.apart.values())] for label, one in everything.items()}
    label, first = next(iter(conditions.items()))

    def credited(role: str) -> dict[str, list[Trial]]:
        return {everything[label].runs[0].who(role): first} if len(everything) == 1 else conditions

    is_heard = len(conditions) == 1 and everything[label].runs[0].who("speaker") != "model"
    listeners = credited("listener") | (_baselines(first) if is_heard else {})
    models = {"model": first} if len(everything) == 1 else conditions
    subjects = {
        "correct": listeners,
        "words": credited("speaker"),
        "overlap": credited("speaker"),
        "forgetting": models,
    }
    origins = {pair: game for one in everything.values() for pair, game in one.recorded_games.items()}
    lines = {name: _lines(subjects[name], name, origins) for name in _MEASURES}
    is_ablation = len(conditions) > 1 and all(run.settings for run in runs) and "ablate" not in shared
    return render(
        _TEMPLATES / "repeated.html",
        **frame,
        n_games={label: len(by_game(trials)) for label, trials in conditions.items()},
        apart=[(name, kind, _in_brief(some)) for name, one in everything.items() for kind, some in one.apart.items()],
        none_finished=not counted,
        under_way=any(run.is_under_way for run in runs),
        blind=any(run.settings.get("replay") and not run.settings["model"] for run in runs),
        measures=[(name, _MEASURES[name], some, _plot(name, some)) for name, some in lines.items() if some],
        dialogues=_dialogues(first, everything[label], picture_folder(images) if images else None),
        accuracy_model=accuracy_regression(_first_games(listeners)),
        ablation_model=ablation_regression(_first_games(conditions)) if is_ablation else None,
        words_model=words_regression(_first_games(conditions)),
        most_games_to_fit=_MOST_GAMES_TO_FIT,
    )
