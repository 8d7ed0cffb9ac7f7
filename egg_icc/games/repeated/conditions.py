"""The games in a folder of repeated games, sorted into the conditions that a report compares."""

import dataclasses
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from egg_icc.data.readers.recorded import read_recorded
from egg_icc.flags import result_settings
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.live.people import People
from egg_icc.games.repeated.pairs import Origins
from egg_icc.games.repeated.trials import Trial, by_game, stored_trials, trials_of, unfinished_games
from egg_icc.runs.config import CONFIG, RESULT
from egg_icc.runs.folders import read_config
from egg_icc.store import migrations

_DEFAULTS = result_settings(RepeatedConfig())
_POOLED = ("random_seed", "n_games", "id_parameter", "consent")
_IN_THE_DIGEST = ("replay", "images", "captions", "model")


@dataclass(frozen=True)
class StoredGames:
    """One folder's games. A table with no `config.json` beside it is the user's own, and has no settings."""

    folder: Path
    settings: dict[str, Any]
    digest: str
    trials: list[Trial]
    origins: Origins
    former_rules: str = ""

    @classmethod
    def read(cls, folder: Path, columns: str | None, encoding: str | None) -> "StoredGames":
        if not (folder / CONFIG).is_file():
            recording = read_recorded(folder, columns, encoding)
            print(f"{folder}: {recording.note}", file=sys.stderr)
            trials = [trial for pair in recording.pairs for trial in trials_of(pair)]
            return cls(folder, {}, "", trials, Origins.of(recording.pairs))
        migrations.study(folder)
        stored = read_config(folder)
        settings = result_settings(stored.parse(RepeatedConfig))
        return cls(folder, settings, stored.digest, stored_trials(folder), Origins.read(folder), stored.former_rules)

    @property
    def with_people(self) -> bool:
        return self.settings.get("partner", "human") == "human"

    @property
    def is_under_way(self) -> bool:
        return not (self.with_people or (self.folder / RESULT).is_file())

    def who(self, role: str) -> str:
        """The `speaker` or the `listener`."""
        if not self.settings:
            return role
        if self.settings["role"] == role:
            return "model"
        if self.settings["replay"] or self.settings["stranger"]:
            return f"recorded {role}" if self.settings["replay"] else "stranger"
        return "person" if self.with_people else "simulated partner"

    def apart(self) -> dict[str, str]:
        """The games that would bias the figures, each with its kind."""
        repeats = People(self.folder).repeats
        early = unfinished_games(self.trials, self.origins.conditions)
        return dict.fromkeys(early, "unfinished") | dict.fromkeys(repeats, "repeated")

    def title(self, game: str) -> str:
        """Two folders give the same title only to the same game, which must not count as two independent ones."""
        if self.with_people:
            return f"{game} of {self.folder.name}"
        return game if self.settings["replay"] else f"{game} of seed {self.settings['random_seed']}"


def _runs_table(runs: list[StoredGames]) -> pd.DataFrame:
    """Each `run` with its `condition`, those nearest to the defaults first. Seeds and sizes of sample are pooled."""
    ours = [run for run in runs if run.settings]
    pooled = _POOLED + (_IN_THE_DIGEST if len({run.digest for run in ours}) == 1 else ())
    varied = [name for name in _DEFAULTS if name not in pooled and len({str(run.settings[name]) for run in ours}) > 1]
    rules_vary = len({run.former_rules for run in ours}) > 1

    def label(run: StoredGames) -> str:
        if not run.settings:
            return run.folder.name
        rules = [run.former_rules] if rules_vary and run.former_rules else []
        return ", ".join([*(f"{name} {run.settings[name]}" for name in varied), *rules])

    def n_departures(run: StoredGames) -> int:
        return sum(run.settings.get(name) != _DEFAULTS[name] for name in varied)

    runs = sorted(runs, key=n_departures)
    table = pd.DataFrame({"run": runs, "label": map(label, runs), "digest": [run.digest for run in runs]})
    has_changed_under_its_name = table.groupby("label").digest.transform("nunique") > 1
    with_digest = (table.label + ", data " + table.digest.str[:8]).str.removeprefix(", ")
    table["condition"] = with_digest.where(has_changed_under_its_name, table.label).replace("", "the model")
    return table


def games_table(runs: list[StoredGames]) -> pd.DataFrame:
    """A row for each game: its `condition`, `run`, `title` and `trials`.

    `apart` is the kind of a game that would bias the figures, or else empty. `recorded_game` is shared by pairs who
    were in one game.
    """
    table = _runs_table(runs)
    rows = []
    for run, condition in zip(table.run, table.condition, strict=True):
        apart = run.apart()
        for game, trials in by_game(run.trials).items():
            title = game if len(runs) == 1 else run.title(game)
            rows.append(
                {
                    "condition": condition,
                    "run": run,
                    "seed": run.settings.get("random_seed"),
                    "title": title,
                    "trials": [dataclasses.replace(trial, game=title) for trial in trials],
                    "apart": apart.get(game, ""),
                    "recorded_game": run.title(run.origins.games[game]) if game in run.origins.games else title,
                }
            )
    return pd.DataFrame(rows).drop_duplicates(["condition", "title", "seed"])


def trials_in(games: pd.DataFrame) -> list[Trial]:
    return [trial for trials in games.trials for trial in trials]
