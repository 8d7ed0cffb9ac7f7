"""A sweep or a search keeps the defaults, presets and built-in grids that it began with."""

import dataclasses
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError
from egg_icc.runs.game import Games
from egg_icc.runs.presets import Defaults
from egg_icc.store import migrations
from egg_icc.store.files import read_json, write_json

EDITION = "edition.json"


@dataclass(frozen=True)
class Edition:
    """All that turns a grid into runs."""

    games: Games
    defaults: dict[str, Defaults]
    grids: dict[str, Any]
    """The built-in grids."""
    last_round_seeds: int = 3
    """How many seeds judge the last round of a row's search."""
    undrawn: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    """For each game, the flags that came into its search space later."""

    @classmethod
    def today(cls, games: Games) -> "Edition":
        grids = {name: grid for game in reversed([*games.values()]) for name, grid in game.grids().items()}
        return cls(games, {name: game.config.defaults() for name, game in games.items()}, dict(sorted(grids.items())))

    def record(self) -> dict[str, Any]:
        defaults = {game: dataclasses.asdict(one) for game, one in self.defaults.items()}
        search = {"seeds": self.last_round_seeds, "undrawn": self.undrawn}
        return {"defaults": defaults, "grids": self.grids, "search": search}

    def store(self, folder: Path) -> None:
        if not (folder / EDITION).exists():
            write_json(folder / EDITION, self.record())

    def from_record(self, record: Mapping[str, Any] | None, source: Path) -> "Edition":
        """The edition that `record` gave. A game or a grid that it lacks is this one's."""
        defaults, record = dict(self.defaults), migrations.edition(record)
        try:
            for name in defaults.keys() & record["defaults"].keys():
                first, then = self.games[name].config.first_defaults(), record["defaults"][name]
                defaults[name] = Defaults({key: then["values"].get(key, first[key]) for key in first}, then["rules"])
                defaults[name].complete({})
            search = int(record["search"]["seeds"]), dict(record["search"]["undrawn"])
            return Edition(self.games, defaults, self.grids | record["grids"], *search)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{source} was edited, or is from a newer egg_icc ({error!r})") from error

    def stored_in(self, folder: Path) -> "Edition":
        """The edition that the work in a folder began with, or this one if none has."""
        path, edition = folder / EDITION, self
        if path.exists() or migrations.began_without_edition(folder):
            edition = Edition.today(self.games).from_record(read_json(path) if path.exists() else None, path)
        if edition.record() != self.record():
            print(f"{folder} keeps the presets and grids that it began with; a new --out does not", file=sys.stderr)
        return edition
