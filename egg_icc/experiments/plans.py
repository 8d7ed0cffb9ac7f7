"""The resolved settings of a sweep's or a search's runs. They are stored, so that no later default changes them."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError
from egg_icc.flags import as_flags, from_mapping, from_text, result_settings
from egg_icc.runs.config import RESULT, GameConfig
from egg_icc.runs.folders import StoredConfig, with_settings
from egg_icc.runs.game import Games
from egg_icc.runs.measures import OWN_SPLIT
from egg_icc.store import migrations
from egg_icc.store.files import write_json

SWEEP = "sweep.json"
SEARCH = "search.json"

Settings = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """One combination of a grid."""

    flags: Settings
    """As the grid has them."""
    config: GameConfig
    """Resolved with today's defaults and presets."""
    given: Settings
    """The flags that can change the result, spelt as the config spells them."""
    unused: dict[str, str]
    """The flags that have no effect in this combination, each with the reason."""

    @classmethod
    def of(cls, flags: Settings, games: Games) -> "Request":
        try:
            return cls._checked(flags, games)
        except InputError as error:
            raise refusal(flags, error) from error

    @classmethod
    def _checked(cls, flags: Settings, games: Games) -> "Request":
        values = dict(flags)
        if values.get("data_seed") == OWN_SPLIT:
            if "random_seed" not in values:
                raise InputError(f'"data_seed": "{OWN_SPLIT}" needs a random_seed in the grid')
            values["data_seed"] = values["random_seed"]
        game = values.pop("game", next(iter(games)))
        if game not in games:
            raise InputError(f"game must be one of {', '.join(games)}, not {game!r}; name your own with --game")
        kind = games[game].config
        config = from_mapping(kind, {name: from_text(kind, name, value) for name, value in values.items()})
        given = {name: value for name, value in result_settings(config).items() if values.get(name) is not None}
        return cls(flags, config.without_unused_flags().resolved(), given, config.unused_flags())

    @property
    def seeds(self) -> Settings:
        """The settings in which the repeats of a condition differ."""
        return seed_settings(self.config.random_seed, self.flags.get("data_seed") == OWN_SPLIT)


def seed_settings(seed: int, own_split: bool) -> Settings:
    return {"random_seed": seed, "data_seed": seed} if own_split else {"random_seed": seed}


def refusal(flags: Settings, error: InputError) -> InputError:
    return InputError(f"in the run with {as_flags(flags) or 'the default settings'}: {error}. No run was started")


def asked(requests: Iterable[Request]) -> Iterable[tuple[str, Settings, str]]:
    """The requests as plain values, for a migration."""
    return ((one.config.GAME, one.given, one.config.folder_name()) for one in requests)


def plan_entry(config: GameConfig, given: Iterable[str]) -> dict[str, Any]:
    """A planned run, in the form of a `config.json`."""
    return {"game": config.GAME, "given": [*given], **result_settings(config)}


class PlannedRuns:
    """The runs that a folder's file lists under `runs`, and the built-in grids that they came from under `grids`."""

    def __init__(self, path: Path, stored: Mapping[str, Any], winners: Mapping[str, Any]) -> None:
        """The `winners` of a search lend their settings to runs that the file does not list yet."""
        self.path = path
        self.runs: dict[str, Any] = dict(stored["runs"])
        self.grids: dict[str, Any] = dict(stored["grids"])
        listed = [(name, run) for name, run in self.runs.items() if run is not None]
        lent = [(None, run) for run in winners.values()]
        self._known = [(name, StoredConfig.of(path, run)) for name, run in listed + lent]
        self._indexes: dict[tuple[str, ...], dict[Any, list[tuple[str | None, StoredConfig]]]] = {}
        self._kept: Settings = {}

    def refuse_unused_flags(self, requests: Sequence[Request]) -> None:
        """A flag may have no effect in some runs, as in a grid that crosses architectures, but not in all.

        It is let through if the runs were planned with it, so that the command that began them can finish them.
        """
        used = {name for request in requests for name in request.flags if name not in request.unused}
        for request in requests:
            for name in sorted(request.unused.keys() - used):
                _, stored = self._find(request, result_settings(request.config))
                if stored is None or (name in request.given and name not in (stored.given or ())):
                    raise refusal(request.flags, InputError(request.unused[name]))

    def config_of(self, request: Request) -> GameConfig:
        """A request's settings and folder: as they were planned, or as another seed's were, or else today's."""
        today = result_settings(request.config)
        name, stored = self._find(request, today)
        config = request.config
        if stored is not None:
            settings = result_settings(stored.parse(type(config)).resolved()) | request.seeds
            config = with_settings(config, settings)
            self._kept |= {n: value for n, value in settings.items() if value != today[n] and n not in request.unused}
        if name is None:
            name = config.folder_name()
            given = [setting for setting in request.given if setting not in request.unused]
            entry = plan_entry(config, given if stored is None else dict.fromkeys([*given, *(stored.given or ())]))
            self.runs[name] = entry | ({"ignored": stored.ignored} if stored and stored.ignored else {})
        return with_settings(config, {"out": str(self.path.parent / name), "resume": True, "quiet": True})

    def _find(self, request: Request, today: Settings) -> tuple[str | None, StoredConfig | None]:
        """The name is None unless this very seed was planned."""
        free = {*request.seeds, *request.unused}
        given = {name: value for name, value in request.given.items() if name not in free}
        others = {name: value for name, value in today.items() if name not in free}
        candidates = self._index(tuple(given)).get((request.config.GAME, *given.values()), [])
        repeats = [(name, stored) for name, stored in candidates if stored.was_asked_with(given, others)]
        for name, stored in repeats:
            if request.seeds.items() <= stored.settings.items():
                return name, stored
        return None, repeats[0][1] if repeats else None

    def _index(self, names: tuple[str, ...]) -> dict[Any, list[tuple[str | None, StoredConfig]]]:
        """The known runs by their values of some flags, so that a large grid is not searched for each of its runs."""
        if names not in self._indexes:
            index = self._indexes[names] = defaultdict(list)
            for name, stored in self._known:
                index[(stored.game, *map(stored.asked, names))].append((name, stored))
        return self._indexes[names]

    def save(self, built_in_grids: Mapping[str, Any]) -> None:
        if self._kept:
            print(f"{self.path.parent} keeps the settings that were planned: {as_flags(self._kept)}", file=sys.stderr)
        write_json(self.path, {"runs": self.runs, "grids": self.grids | dict(built_in_grids)})


def stored_grids(folder: Path) -> dict[str, Any]:
    """The built-in grids as they were when the work in a folder began."""
    return migrations.search_plan(folder / SEARCH)["grids"] | migrations.sweep_plan(folder / SWEEP)["grids"]


def unfinished(folder: Path) -> Sequence[str]:
    """The names of the runs that any sweep beneath the folder planned, and that have no result."""
    return [
        name
        for path in sorted(folder.rglob(SWEEP))
        for name in migrations.sweep_plan(path)["runs"]
        if not (path.parent / name / RESULT).exists()
    ]
