"""Grids: flags mapped to lists of values, as in EGG's nest. A file holds one grid or a list of them."""

import itertools
import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from egg_icc.data.readers.text import read_text
from egg_icc.errors import InputError
from egg_icc.experiments.plans import Request, Settings, asked, stored_grids
from egg_icc.flags import as_pairs, flags_of
from egg_icc.runs.game import Games
from egg_icc.store import migrations
from egg_icc.store.files import FORMATS, versioned

BEST = "best.json"
MAX_RUNS = 10_000
MAX_GRID_BYTES = 2**20
_SET_BY_THE_SWEEP = ("out", "checkpoint_dir", "resume", "preemptable")


class Grid(NamedTuple):
    requests: list[Request]
    """One for each combination."""
    built_in: dict[str, Any]
    """Its content by its name, if it is a built-in grid."""
    winners: dict[str, Any]
    """If it is the outcome of a search, the resolved settings with which they won."""


def built_in_grids(games: Games) -> dict[str, Any]:
    """By name. Where two games have the same name, it is the earlier game's."""
    grids = {name: grid for game in reversed([*games.values()]) for name, grid in game.grids().items()}
    return dict(sorted(grids.items()))


def open_grid(source: Any, overrides: Mapping[str, Any], folder: Path, games: Games) -> Grid:
    """A grid, a grid file or a built-in grid, to be run in a folder. `overrides` replace its values for those flags."""

    def requests(content: Any, name: str) -> list[Request]:
        return [Request.of(flags, games) for flags in combinations(content, overrides, name)]

    if not isinstance(source, str | os.PathLike):
        several = source if isinstance(source, list | tuple) else [source]
        return Grid(requests([_plain(grid, games) for grid in several], "the grid"), {}, {})
    name = os.fspath(source)
    known = built_in_grids(games)
    content = (known | stored_grids(folder)).get(name)  # a stored grid may since have changed, or been dropped
    if content is not None:
        return Grid(requests(content, name), {name: content}, {})
    path = Path(name).expanduser()
    if not path.exists():
        raise InputError(f"{name} is neither a file nor a built-in grid ({', '.join(known)})")
    content = _parse(read_text(name, MAX_GRID_BYTES), name)
    if not (isinstance(content, dict) and "format" in content):
        return Grid(requests(content, name), {}, {})
    best = versioned(path, content, FORMATS[BEST])
    found = requests(best.get("grids"), name)
    return Grid(found, {}, migrations.winners(best, asked(found), path))


def _plain(grid: Any, games: Games) -> Any:
    """A grid from Python as a file would have it: ranges and arrays as lists, and each DataFrame of items as a path."""
    from egg_icc.data.frame_cache import store_frame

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
    size = sum(math.prod(map(len, grid.values())) for grid in grids)
    if size > MAX_RUNS:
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


def parse_overrides(assignments: Sequence[str], flag: str = "--set") -> dict[str, list[Any]]:
    """`["lr=0.1,0.01", "arch=rnn"]` as a grid."""
    stray = [assignment for assignment in assignments if "=" not in assignment]
    if stray:
        raise InputError(f"{flag} takes FLAG=VALUE or FLAG=VALUE,VALUE, not {stray[0]!r}")
    split = [assignment.split("=", 1) for assignment in assignments]
    return {name: values.split(",") for name, values in split}
