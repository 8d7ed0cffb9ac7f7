"""A sweep or a search keeps the defaults, presets and built-in grids that it began with."""

import dataclasses
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError
from egg_icc.experiments.description import Games
from egg_icc.settings.defaults import Defaults, released
from egg_icc.store.files import read_json, write_json

EDITION = "edition.json"
# Release 0.1 wrote no edition. These show that it began a sweep or a search in a folder.
_TRACES = ("sweep.json", "best.json", "*/draws.json", "*_seed*_????????/*/config.json")


@dataclass(frozen=True)
class Edition:
    """All that turns a grid into runs."""

    games: Games
    defaults: dict[str, Defaults]
    grids: dict[str, Any]
    """The built-in grids."""

    def record(self) -> dict[str, Any]:
        return {"defaults": {game: dataclasses.asdict(one) for game, one in self.defaults.items()}, "grids": self.grids}

    def store(self, folder: Path) -> None:
        if not (folder / EDITION).exists():
            write_json(folder / EDITION, self.record())


def today(games: Games) -> Edition:
    built_in = sorted(files("egg_icc.experiments").joinpath("builtin").iterdir(), key=lambda file: file.name)
    grids = {file.name.removesuffix(".json"): json.loads(file.read_text("utf-8")) for file in built_in}
    return Edition(games, {name: game.config.defaults() for name, game in games.items()}, grids)


def recorded(games: Games, record: Mapping[str, Any] | None, source: Path) -> Edition:
    """The edition that `Edition.record` gave, or for None the release's. A game or grid that it lacks is today's."""
    now = today(games)
    if record is None:
        defaults = {name: released(name) for name in games if released(name).values}
        grids = json.loads(files("egg_icc.experiments").joinpath("released_grids.json").read_text("utf-8"))
        return Edition(games, now.defaults | defaults, now.grids | grids)
    try:
        defaults = {name: Defaults(**one) for name, one in record["defaults"].items()}
        edition = Edition(games, now.defaults | defaults, now.grids | record["grids"])
        for name, game in games.items():
            edition.defaults[name].complete(game.config, {})
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{source} was edited, or is from a newer egg_icc ({error!r})") from error
    return edition


def edition_of(folder: Path, otherwise: Edition) -> Edition:
    """The edition that the work in a folder began with."""
    path, edition = folder / EDITION, otherwise
    if path.exists() or any(any(folder.glob(trace)) for trace in _TRACES):
        edition = recorded(otherwise.games, read_json(path) if path.exists() else None, path)
    if edition.record() != otherwise.record():
        print(f"{folder} keeps the presets and grids that it began with; a new --out does not", file=sys.stderr)
    return edition
