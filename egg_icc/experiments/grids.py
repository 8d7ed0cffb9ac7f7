"""Grids: flags mapped to lists of values, as in EGG's nest. A file holds one grid or a list of them."""

import itertools
import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from egg_icc.data.readers.text import read_text
from egg_icc.errors import InputError
from egg_icc.experiments.editions import Edition
from egg_icc.flags import as_pairs, flags_of, from_mapping, from_text
from egg_icc.runs.config import GameConfig
from egg_icc.runs.game import Games
from egg_icc.runs.measures import OWN_SPLIT
from egg_icc.store.files import versioned

MAX_RUNS = 10_000
MAX_GRID_BYTES = 2**20
_SET_BY_THE_SWEEP = ("out", "checkpoint_dir", "resume", "preemptable")

Settings = dict[str, Any]


def open_grid(source: Any, overrides: Mapping[str, Any], folder: Path, games: Games) -> tuple[list[Settings], Edition]:
    """Every combination in a grid, a grid file or a built-in grid, and the edition under which it runs in a folder.

    `overrides` replace the grid's values for those flags.
    """
    edition = Edition.today(games)
    if not isinstance(source, str | os.PathLike):
        grids = [_plain(grid, games) for grid in (source if isinstance(source, list | tuple) else [source])]
        return combinations(grids, overrides, "the grid"), edition.stored_in(folder)
    if (source := os.fspath(source)) in edition.grids:
        edition = edition.stored_in(folder)
        return combinations(edition.grids[source], overrides, source), edition
    if not Path(source).expanduser().exists():
        raise InputError(f"{source} is neither a file nor a built-in grid ({', '.join(edition.grids)})")
    content = _parse(read_text(source, MAX_GRID_BYTES), source)
    if isinstance(content, dict) and "format" in content:  # a search's winners, which need the presets they won under
        edition = edition.from_record(versioned(Path(source), content).get("edition"), Path(source))
        content = content.get("grids")
    return combinations(content, overrides, source), edition.stored_in(folder)


def _plain(grid: Any, games: Games) -> Any:
    """A grid from Python as a file would have it: ranges and arrays as lists, and each DataFrame of items as a path."""
    from egg_icc.data.readers.frames import store_frame

    if not isinstance(grid, Mapping):
        return grid
    plain = _flags((str(name), values) for name, values in grid.items())
    for name, values in plain.items():
        flags = [flags_of(game.config)[name] for game in games.values() if name in flags_of(game.config)]
        if any(one.source == "data" for one in flags):
            several = values if isinstance(values, list | tuple) else [values]
            named = values.items() if isinstance(values, Mapping) else [(None, one) for one in several]
            values = [store_frame(one, key and str(key)) if getattr(one, "ndim", 0) else one for key, one in named]
        elif isinstance(values, Mapping) and any(one.pairs for one in flags):
            values = as_pairs(values)
        elif hasattr(values, "tolist"):
            values = values.tolist()
        plain[name] = [*values] if isinstance(values, tuple | range | set) else values
    return plain


def combinations(content: Any, overrides: Mapping[str, Any], source: str) -> list[Settings]:
    grids = content if isinstance(content, list) else [content]
    if not grids or not all(isinstance(grid, dict) for grid in grids):
        raise InputError(f'{source} must map flags to values, like {{"lr": [0.001, 0.01]}}, or list such maps')
    grids = [_as_lists(grid, source) | _as_lists(_flags(overrides.items()), "--set") for grid in grids]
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


def _parse(text: str, source: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_flags)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: this is not JSON ({error.msg})") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: {error}") from error


def _as_lists(grid: Mapping[str, Any], source: str) -> dict[str, list[Any]]:
    lists = {name: values if isinstance(values, list) else [values] for name, values in grid.items()}
    for name, values in lists.items():
        if not values or any(isinstance(value, list | dict) for value in values):
            raise InputError(f"{source}: {name!r} needs one value, or a flat list of at least one")
        if name in _SET_BY_THE_SWEEP:
            raise InputError(f"{source}: leave out {name!r}; a sweep names and resumes each run's folder itself")
    return lists


def configure(settings: Settings, parent: Path, edition: Edition) -> GameConfig:
    """The resolved settings of one combination, with their own folder in `parent`."""
    flags = dict(settings)
    if flags.get("data_seed") == OWN_SPLIT and "random_seed" not in flags:
        raise InputError(f'"data_seed": "{OWN_SPLIT}" needs a random_seed in the grid')
    if flags.get("data_seed") == OWN_SPLIT:
        flags["data_seed"] = flags["random_seed"]
    game = flags.pop("game", next(iter(edition.games)))
    if game not in edition.games:
        raise InputError(f"game must be one of {', '.join(edition.games)}, not {game!r}; name your own with --game")
    kind = edition.games[game].config
    typed = {name: from_text(kind, name, value) for name, value in flags.items()}
    checked = from_mapping(kind, typed)  # which also spells each value as the presets do
    given = {name: getattr(checked, name) for name in typed}
    config = from_mapping(kind, edition.defaults[game].complete(given))
    return config.changed(out=str(parent / config.folder_name(edition.defaults[game].values)), resume=True, quiet=True)


def parse_overrides(assignments: Sequence[str], flag: str = "--set") -> dict[str, list[Any]]:
    """`["lr=0.1,0.01", "arch=rnn"]` as a grid."""
    if stray := [assignment for assignment in assignments if "=" not in assignment]:
        raise InputError(f"{flag} takes FLAG=VALUE or FLAG=VALUE,VALUE, not {stray[0]!r}")
    split = [assignment.split("=", 1) for assignment in assignments]
    return {name: values.split(",") for name, values in split}
