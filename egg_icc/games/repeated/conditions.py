"""The games in a folder of repeated games, sorted into the conditions that a report compares."""

import dataclasses
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from egg_icc.data.readers.recorded import read_recorded
from egg_icc.flags import result_settings
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.live.people import People
from egg_icc.games.repeated.pairs import Origins
from egg_icc.games.repeated.trials import Trial, by_game, stored_trials, trials_of, unfinished_games
from egg_icc.runs.config import CONFIG, RESULT
from egg_icc.runs.folders import read_config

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

    @classmethod
    def read(cls, folder: Path, columns: str | None, encoding: str | None) -> "StoredGames":
        if not (folder / CONFIG).is_file():
            recording = read_recorded(folder, columns, encoding)
            print(f"{folder}: {recording.note}", file=sys.stderr)
            trials = [trial for pair in recording.pairs for trial in trials_of(pair)]
            return cls(folder, {}, "", trials, Origins.of(recording.pairs))
        stored = read_config(folder)
        settings = result_settings(stored.parse(RepeatedConfig))
        return cls(folder, settings, stored.digest, stored_trials(folder), Origins.read(folder))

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


@dataclass
class Condition:
    runs: list[StoredGames] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    apart: dict[str, list[Trial]] = field(default_factory=lambda: defaultdict(list))
    source: dict[str, StoredGames] = field(default_factory=dict)
    """The folder that each game is from."""
    recorded_games: dict[str, str] = field(default_factory=dict)
    """For a pair that shares its people with others, the game that they were all in."""


def conditions_of(runs: list[StoredGames]) -> dict[str, Condition]:
    """Runs that differ only in seed or size are pooled. The condition that is nearest to the defaults comes first."""
    ours = [run for run in runs if run.settings]
    same = (*_POOLED, *(_IN_THE_DIGEST if len({run.digest for run in ours}) == 1 else ()))
    varied = [name for name in _DEFAULTS if name not in same and len({str(run.settings[name]) for run in ours}) > 1]
    conditions: dict[str, Condition] = defaultdict(Condition)
    taken, digests = set(), defaultdict(set)

    def settings_of(run: StoredGames) -> str:
        return ", ".join(f"{name} {run.settings[name]}" for name in varied) if run.settings else run.folder.name

    for run in runs:
        digests[settings_of(run)].add(run.digest)
    for run in sorted(runs, key=lambda run: sum(run.settings.get(name) != _DEFAULTS[name] for name in varied)):
        if len(digests[label := settings_of(run)]) > 1:  # a file has changed under the same name
            label = f"{label}, data {run.digest[:8]}".removeprefix(", ")
        condition, apart = conditions[label or "the model"], run.apart()
        condition.runs.append(run)
        for game, trials in by_game(run.trials).items():
            title = game if len(runs) == 1 else run.title(game)
            if (key := (label, title, run.settings.get("random_seed"))) not in taken:
                taken.add(key)
                condition.source[title] = run
                if game in run.origins.games:
                    condition.recorded_games[title] = run.title(run.origins.games[game])
                into = condition.apart[apart[game]] if game in apart else condition.trials
                into += [dataclasses.replace(trial, game=title) for trial in trials]
    return dict(conditions)
