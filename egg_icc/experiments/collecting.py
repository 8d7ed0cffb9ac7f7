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
        return " ".join([*place, *(f"{name}={value}" for name, value in self.own_settings.items() if name != "role")])


def collect(folder: Path) -> list[Group]:
    """A sweep's folder, or a single run's. It needs only each run's `config.json` and `result.json`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the one that --out named")
    groups: dict[Any, Group] = {}
    for result in sorted([*folder.glob("result.json"), *folder.glob("*/result.json")]):
        stored = read_json(result.with_name("config.json"))
        game, kind = ("reference", Config) if "constraint" in stored else ("repeated", RepeatedConfig)
        try:
            settings = science(kind(**{f.name: stored[f.name] for f in dataclasses.fields(kind) if f.name in stored}))
        except InputError as error:
            raise InputError(f"{result.with_name('config.json')}: {error}") from error
        seed = settings.pop("random_seed")
        settings = {name: value for name, value in settings.items() if name not in _ONLY_WATCH}
        groups.setdefault(tuple(settings.items()), Group(game, settings, {})).results[seed] = read_json(result)
    if not groups:
        raise InputError(f"{folder} holds no finished run yet")
    return list(groups.values())


def unfinished(folder: Path) -> list[str]:
    """The runs that a sweep planned and that have no result."""
    planned = read_json(folder / "sweep.json").get("runs", []) if (folder / "sweep.json").exists() else []
    return [name for name in planned if not (folder / name / "result.json").exists()]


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
