"""The finished runs in a folder, in groups that differ only in their seed."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError
from egg_icc.settings.flags import science
from egg_icc.settings.game import GameConfig
from egg_icc.store.files import read_json
from egg_icc.store.folders import CONFIG, RESULT, game_of, read_config

SWEEP = "sweep.json"
OWN_SPLIT = "random_seed"
"""As the `data_seed` of a grid or a group: each seed has its own split of the items."""

Keys = tuple[str | int, ...]
"""The way to one figure in a `result.json`."""

_NOT_COMPARED = ("random_seed", "metrics", "diagnose")


@dataclass(frozen=True, eq=False)
class Group:
    config: GameConfig
    """That of one of its runs."""
    results: dict[int, dict[str, Any]]
    """Each seed's `result.json`."""
    data: str = ""
    """The start of the data's digest, where another group has the same settings but a file has changed."""

    def values(self, *keys: str | int) -> dict[int, float]:
        """One figure of the results, by seed: `values("test", "swapped", "mean")`. A seed without it is left out."""
        found = {}
        for seed, value in sorted(self.results.items()):
            inner: Any = value
            try:
                for key in keys:
                    inner = inner[key]
            except (KeyError, IndexError, TypeError):
                continue
            if inner is not None:
                found[seed] = inner
        return found

    @property
    def collapsed(self) -> int:
        """How many seeds were stuck at chance."""
        return len(self.values("warning"))

    @property
    def settings(self) -> dict[str, Any]:
        """What its runs have in common: every setting that can change the result, but for the seed."""
        return {name: value for name, value in science(self.config).items() if name not in _NOT_COMPARED}

    @property
    def own_settings(self) -> dict[str, Any]:
        """The settings that are not the default or the recipe's."""
        kind, settings = type(self.config), self.settings
        usual = kind.defaults().complete(kind, {name: settings[name] for name in kind.COORDINATES})
        return {name: value for name, value in settings.items() if value != usual[name]}

    @property
    def label(self) -> str:
        own = self.own_settings | ({"data_digest": self.data} if self.data else {})
        place = [str(self.settings[name]) for name in self.config.COORDINATES]
        return " ".join([*place, *(f"{name}={value}" for name, value in own.items())])


def kind_of(folder: Path, kinds: Mapping[str, type[GameConfig]]) -> type[GameConfig]:
    if (game := game_of(folder)) not in kinds:
        raise InputError(f"{folder / CONFIG} is of the game {game!r}, which this egg_icc does not know")
    return kinds[game]


def collect(folder: Path, kinds: Mapping[str, type[GameConfig]]) -> list[Group]:
    """A sweep's folder, or a single run's. It needs only each run's `config.json` and `result.json`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the one that --out named")
    groups: dict[Any, dict[str, Group]] = {}
    for result in sorted([*folder.glob(RESULT), *folder.glob(f"*/{RESULT}")]):
        config, digest = read_config(result.parent, kind_of(result.parent, kinds))
        group = Group(config, {})
        by_data = groups.setdefault(tuple(group.settings.items()), {})
        by_data.setdefault(digest, group).results[config.random_seed] = read_json(result)
    if not groups:
        raise InputError(f"{folder} holds no finished run yet")
    return [
        dataclasses.replace(group, data=digest[:8]) if len(by_data) > 1 else group
        for by_data in groups.values()
        for digest, group in by_data.items()
    ]


def planned(folder: Path) -> list[str]:
    """The names of the runs that sweeps into this folder set out to do."""
    return read_json(folder / SWEEP).get("runs", []) if (folder / SWEEP).exists() else []


def unfinished(folder: Path) -> list[str]:
    return [name for name in planned(folder) if not (folder / name / RESULT).exists()]
