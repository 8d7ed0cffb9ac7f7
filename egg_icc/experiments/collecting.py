"""The finished runs in a folder, in groups that differ only in their seed."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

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

_NOT_COMPARED = ("random_seed", "metrics", "diagnose", "new_listeners")


@dataclass(frozen=True, eq=False)
class Group:
    config: GameConfig
    """That of one of its runs."""
    results: dict[int, dict[str, Any]]
    """Each seed's `result.json`."""
    data: str = ""
    """The start of the data's digest, where another group has the same settings but a file has changed."""
    own_splits: bool = False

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
        common = {name: value for name, value in science(self.config).items() if name not in _NOT_COMPARED}
        return common | ({"data_seed": OWN_SPLIT} if self.own_splits else {})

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


class Finished(NamedTuple):
    folder: Path
    config: GameConfig
    digest: str
    result: dict[str, Any]


def finished_runs(folder: Path, kinds: Mapping[str, type[GameConfig]]) -> list[Finished]:
    """Those of a sweep's folder, or a single run's. It needs only each run's `config.json` and `result.json`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the one that --out named")
    folders = [path.parent for path in sorted([*folder.glob(RESULT), *folder.glob(f"*/{RESULT}")])]
    if not folders:
        raise InputError(f"{folder} holds no finished run yet")
    return [Finished(one, *read_config(one, kind_of(one, kinds)), read_json(one / RESULT)) for one in folders]


def collect(folder: Path, kinds: Mapping[str, type[GameConfig]]) -> list[Group]:
    """A run whose seed is also its `data_seed` has its own split, unless other seeds share that split."""
    runs, groups = finished_runs(folder, kinds), dict[Any, dict[str, Group]]()
    keys = [tuple(Group(run.config, {}).settings.items()) for run in runs]
    shared = {key for key, run in zip(keys, runs, strict=True) if not _seed_splits(run)}
    if len({run.config.random_seed for run in runs}) == 1:  # one seed cannot show that its split is its own
        shared = {*keys}
    for key, run in zip(keys, runs, strict=True):
        group = Group(run.config, {}, own_splits=key not in shared)
        digest = str(run.result.get("items_digest")) if group.own_splits else run.digest
        by_data = groups.setdefault(tuple(group.settings.items()), {})
        results, seed = by_data.setdefault(digest, group).results, run.config.random_seed
        results[seed] = results.get(seed, {}) | run.result  # runs of one seed differ only in what they measured
    return [
        dataclasses.replace(group, data=digest[:8]) if len(by_data) > 1 else group
        for by_data in groups.values()
        for digest, group in by_data.items()
    ]


def _seed_splits(run: Finished) -> bool:
    """Items from a file need their digest to show that they are the same, and release 0.1 wrote none."""
    known = "items_digest" in run.result or getattr(run.config, "dataset", None) == "shapes"
    return known and getattr(run.config, "data_seed", None) == run.config.random_seed


def planned(folder: Path) -> list[str]:
    """The names of the runs that sweeps into this folder set out to do."""
    return read_json(folder / SWEEP).get("runs", []) if (folder / SWEEP).exists() else []


def unfinished(folder: Path) -> list[str]:
    return [name for name in planned(folder) if not (folder / name / RESULT).exists()]
