"""The finished runs in a folder, in groups that differ only in their seed."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from egg_icc.config import Config
from egg_icc.errors import InputError
from egg_icc.experiments.paper import Cell, cell_of
from egg_icc.flags import science
from egg_icc.folders import RESULT, SWEEP, read_config
from egg_icc.repeated_config import RepeatedConfig
from egg_icc.storage import read_json

_COORDINATES = ("recipe", "arch", "dataset", "constraint", "roles")
_ONLY_WATCH = ("metrics", "diagnose")


@dataclass(frozen=True, eq=False)
class Group:
    game: str
    settings: dict[str, Any]
    """Every setting that can change the result, but for the seed."""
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
    def cell(self) -> Cell | None:
        return cell_of(self.settings) if self.game == "reference" else None

    @property
    def own_settings(self) -> dict[str, Any]:
        """The settings that are not the default or the recipe's."""
        if self.game == "repeated":
            usual = science(RepeatedConfig())
        else:
            usual = science(Config(**{name: self.settings[name] for name in _COORDINATES}).resolved())
        return {name: value for name, value in self.settings.items() if value != usual[name]}

    @property
    def label(self) -> str:
        place = [self.settings[name] for name in (_COORDINATES if self.game == "reference" else ("role",))]
        own = self.own_settings | ({"data_digest": self.data} if self.data else {})
        return " ".join([*place, *(f"{name}={value}" for name, value in own.items() if name != "role")])


def collect(folder: Path) -> list[Group]:
    """A sweep's folder, or a single run's. It needs only each run's `config.json` and `result.json`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the one that --out named")
    groups: dict[Any, dict[str, Group]] = {}
    for result in sorted([*folder.glob(RESULT), *folder.glob(f"*/{RESULT}")]):
        game, config, digest = read_config(result.parent)
        settings = {name: value for name, value in science(config).items() if name not in _ONLY_WATCH}
        seed = settings.pop("random_seed")
        by_data = groups.setdefault(tuple(settings.items()), {})
        by_data.setdefault(digest, Group(game, settings, {})).results[seed] = read_json(result)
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


def by_cell(groups: Sequence[Group]) -> dict[Cell, Group]:
    """The groups that can stand in the paper's tables: the paper's recipe and game, and no rival for their cell."""
    cells: dict[Cell, list[Group]] = {}
    for group in groups:
        settings = group.settings
        if group.cell is not None and settings["recipe"] == "paper":
            additions = [settings[name] for name in ("imitation", "recombine", "input_dropout", "near_distractors")]
            if not any(additions) and settings["in_batch"] == "off":
                cells.setdefault(group.cell, []).append(group)
    return {cell: rivals[0] for cell, rivals in cells.items() if len(rivals) == 1}
