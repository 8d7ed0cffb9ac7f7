"""Finished runs as a DataFrame, and back again as groups."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from egg_icc.errors import InputError
from egg_icc.experiments.collecting import Finished, compared_settings, grouped
from egg_icc.flags import result_settings
from egg_icc.runs.game import Game, Games
from egg_icc.runs.measures import Group, Measure, figures_in

_ABOUT = ("run", "game", "data_digest", "departures", "run_folder")


def results_frame(runs: Sequence[Finished], games: Games, installed: Games) -> pd.DataFrame:
    """Its `attrs` tell the settings and measures of each game that is not `installed`."""
    frame = pd.DataFrame(
        {"run": run.name, "game": run.game, "data_digest": run.digest}
        | {"departures": " ".join(run.config.departures() if run.config else ())}
        | run.settings
        | figures_in(run.result)
        | {"run_folder": run.folder and str(run.folder)}
        for run in runs
    )
    for name in {run.game for run in runs} - installed.keys():
        game, names = games.get(name, Game()), {n: None for r in runs if r.game == name for n in compared_settings(r)}
        told = {"settings": [*names, "random_seed"], "measures": {**game.measures}, "curves": {**game.curves}}
        frame.attrs.setdefault("games", {})[name] = told
    return frame


def groups_in(frame: pd.DataFrame, games: Games, conditions: Sequence[str] = ()) -> tuple[list[Group], Games]:
    """It may have been filtered, joined or added to. The columns in `conditions` count as settings."""
    if "random_seed" not in frame or frame.empty:
        raise InputError("the results have no rows" if frame.empty else "the results need their column random_seed")
    told, games = frame.attrs.get("games", {}), dict(games)
    names = frame["game"] if "game" in frame else pd.Series(next(iter(told or games)), frame.index)
    runs = []
    for name, rows in frame.groupby(names.to_numpy(), sort=False):
        if name not in games and name not in told:
            raise InputError(f"these results no longer tell the settings of the {name} game; give it as game=")
        if name not in games:
            games[name] = _stand_in(told[name])
        kind = getattr(games[name], "config", None)
        settings = [*result_settings(kind)] if kind else told[name]["settings"]
        added = [column for column in conditions if column in rows and column != "game" and rows[column].notna().any()]
        kept = [column for column in dict.fromkeys([*settings, *added]) if column in rows]
        if {*settings} - {*kept} and rows.duplicated(kept).any():
            raise InputError("several rows have the same settings and seed; keep the columns that tell them apart")
        runs += [
            _run(name, kind, kept, row) for row in rows.astype(object).where(rows.notna(), None).to_dict("records")
        ]
    return grouped(runs), games


def _run(game: str, kind: Any, names: list[str], row: dict[Any, Any]) -> Finished:
    settings = {name: row.pop(name) for name in names}
    settings["random_seed"] = int(settings["random_seed"])
    about = {name: row.pop(name, None) for name in _ABOUT}
    result = {str(name): value for name, value in row.items() if value is not None}
    folder = about["run_folder"] and Path(about["run_folder"])
    return Finished(str(about["run"]), game, kind, settings, str(about["data_digest"]), result, folder)


def _stand_in(told: dict[str, Any]) -> Game[Any]:
    game = Game[Any]()
    game.measures, game.curves = ({k: Measure(*one) for k, one in told[key].items()} for key in ("measures", "curves"))
    return game
