"""Grids: flags mapped to lists of values, as in EGG's nest. A file holds one grid or a list of them."""

import dataclasses
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from egg_icc.config import Config
from egg_icc.data.text import read_text
from egg_icc.errors import InputError
from egg_icc.flags import from_mapping, from_text
from egg_icc.folders import GAMES
from egg_icc.storage import versioned

MAX_RUNS = 10_000
MAX_GRID_BYTES = 2**20
BUILT_IN = ("paper", "plus", "ablations", "collapse")
_SET_BY_THE_SWEEP = ("out", "checkpoint_dir", "resume", "preemptable")

Settings = dict[str, Any]


def read_grid(source: str, overrides: Mapping[str, Any] | None = None) -> list[Settings]:
    """Every combination in a grid file or a built-in grid. `overrides` replace the grid's values for those flags."""
    if source in BUILT_IN:
        text = files("egg_icc.experiments").joinpath(f"builtin/{source}.json").read_text()
    elif Path(source).expanduser().exists():
        text = read_text(source, MAX_GRID_BYTES)
    else:
        raise InputError(f"{source} is neither a file nor a built-in grid ({', '.join(BUILT_IN)})")
    grids = [
        _as_lists(grid, source) | _as_lists(_flags((overrides or {}).items()), "--set") for grid in _parse(text, source)
    ]
    if (size := sum(math.prod(map(len, grid.values())) for grid in grids)) > MAX_RUNS:
        raise InputError(f"{source} describes {size:,} runs, but the limit is {MAX_RUNS:,}")
    return [dict(zip(grid, values, strict=True)) for grid in grids for values in itertools.product(*grid.values())]


def _flags(pairs: Any) -> dict[str, Any]:
    """Flag names as the settings spell them. JSON would let the second of two equal names win in silence."""
    named: dict[str, Any] = {}
    for spelling, value in pairs:
        name = spelling.strip().lstrip("-").replace("-", "_").lower()
        if name in named:
            raise InputError(f"{name!r} is given twice; put its values in one list")
        named[name] = value
    return named


def _parse(text: str, source: str) -> list[dict[str, Any]]:
    try:
        content = json.loads(text, object_pairs_hook=_flags)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: this is not JSON ({error.msg})") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: {error}") from error
    if isinstance(content, dict) and "format" in content:  # as a search writes it
        content = versioned(Path(source), content).get("grids")
    grids = content if isinstance(content, list) else [content]
    if not grids or not all(isinstance(grid, dict) for grid in grids):
        raise InputError(f'{source} must map flags to values, like {{"lr": [0.001, 0.01]}}, or list such maps')
    return grids


def _as_lists(grid: Mapping[str, Any], source: str) -> dict[str, list[Any]]:
    lists = {name: values if isinstance(values, list) else [values] for name, values in grid.items()}
    for name, values in lists.items():
        if not values or any(isinstance(value, list | dict) for value in values):
            raise InputError(f"{source}: {name!r} needs one value, or a flat list of at least one")
        if name in _SET_BY_THE_SWEEP:
            raise InputError(f"{source}: leave out {name!r}; a sweep names and resumes each run's folder itself")
    return lists


def configure(settings: Settings, parent: Path) -> Any:
    """The `Config` or `RepeatedConfig` of one combination, with its own folder in `parent`."""
    flags = dict(settings)
    game = flags.pop("game", "reference")
    if game not in GAMES:
        raise InputError(f"game must be {' or '.join(GAMES)}, not {game!r}")
    config = from_mapping(GAMES[game], {name: from_text(GAMES[game], name, value) for name, value in flags.items()})
    if isinstance(config, Config):
        config = config.resolved()
    elif config.partner == "human":
        raise InputError("a sweep cannot wait for a person; play that game with egg_icc.games.repeated")
    return dataclasses.replace(config, out=str(parent / config.folder().name), resume=True, quiet=True)


def describe(settings: Settings) -> str:
    return " ".join(f"--{name} {value}" for name, value in settings.items()) or "the default settings"


def parse_overrides(assignments: Sequence[str]) -> dict[str, list[Any]]:
    """`["lr=0.1,0.01", "arch=rnn"]` as a grid."""
    if stray := [assignment for assignment in assignments if "=" not in assignment]:
        raise InputError(f"--set takes FLAG=VALUE or FLAG=VALUE,VALUE, not {stray[0]!r}")
    split = [assignment.split("=", 1) for assignment in assignments]
    return {name: values.split(",") for name, values in split}
