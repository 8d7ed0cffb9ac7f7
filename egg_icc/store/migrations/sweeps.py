"""Sweeps and searches of format 1. They kept an edition of the presets in place of their runs' settings.

Only a grid can tell which runs they had yet to begin, so these functions take the runs that are `asked` for: for each,
its game, the flags that the grid gives, and the name that it would get today.
"""

import functools
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError
from egg_icc.store.files import read_json
from egg_icc.store.migrations import frames, releases
from egg_icc.store.migrations.runs import run_config, todays_settings

_Asked = Iterable[tuple[str, Mapping[str, Any], str]]


def sweep_plan(path: Path, asked: _Asked = ()) -> dict[str, Any]:
    """A `sweep.json`. A run that it only named has None for its settings, until a grid asks for it."""
    stored = read_json(path) if path.is_file() else {}
    runs = stored.get("runs", {})
    grids = stored.get("grids", {})
    if stored.get("format") == 1:
        runs = dict.fromkeys(runs)
        grids = _record(path.parent)["grids"]
    unknown = {name[-8:]: name for name, run in runs.items() if run is None}
    if unknown:
        for digest, _, run in _resolved(_record(path.parent), asked, path.parent):
            if digest in unknown:
                runs[unknown[digest]] = run
    return {"runs": runs, "grids": grids}


def search_plan(path: Path, asked: _Asked = ()) -> dict[str, Any]:
    """A `search.json`, which format 1 lacked. Each cell's name is found among the folders."""
    folder = path.parent
    if path.is_file():
        return read_json(path)
    traces = ("edition.json", "best.json", "*/draws.json", "*_seed*_????????/*/config.json")
    if not any(any(folder.glob(trace)) for trace in traces):
        return {"runs": {}, "grids": {}}
    record = _record(folder)
    names = {cell.name[-8:]: cell.name.removeprefix("row_") for cell in folder.glob("*_seed*_????????")}
    runs = {names.get(digest, name): run for digest, name, run in _resolved(record, asked, folder)}
    return {"runs": runs, "grids": record["grids"]}


def winners(stored: Mapping[str, Any], asked: _Asked, path: Path) -> dict[str, Any]:
    """The `runs` of a `best.json`: the settings with which its winners won."""
    if stored["format"] != 1:
        return stored.get("runs", {})
    record = stored.get("edition") or _first_record()
    return {name: run for _, name, run in _resolved(record, asked, path)}


def draws(path: Path) -> dict[str, Any]:
    """A `draws.json`. It loses the digest of its data if the same file reads differently today."""
    stored = read_json(path)
    configs: Sequence[Path] = [*path.parent.glob("*/config.json")]
    if any(run_config(read_json(config), config.parent).get("keeps_its_items") for config in configs):
        stored.pop("data_digest", None)
    return stored


def _first_record() -> dict[str, Any]:
    return {"defaults": releases.frozen()["first"], "grids": releases.frozen()["first_grids"]}


def _record(folder: Path) -> dict[str, Any]:
    path = folder / "edition.json"
    return {"grids": {}} | read_json(path) if path.is_file() else _first_record()


def _resolved(record: Mapping[str, Any], asked: _Asked, source: Path) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """For each run that the edition could make: the digest that ended its name, today's name, and its settings."""
    former_frame = functools.cache(frames.restored)
    for game, flags, name in asked:
        paths = {flag: value for flag, value in flags.items() if str(value).endswith(".frame")}
        given = {**flags, **{flag: former_frame(value) for flag, value in paths.items()}}
        try:
            edition = record["defaults"]
            if game not in edition and not releases.is_built_in(game):
                continue
            settings = releases.resolved(edition, game, given)
            usual = releases.unrecorded(game, edition.get(game, {}).get("values"))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"the presets that {source} records were edited ({error!r}); restore them") from error
        if given.keys() <= settings.keys():  # else it has a flag that the edition lacked
            unusual = {setting: value for setting, value in settings.items() if value != usual[setting]}
            digest = hashlib.sha256(json.dumps(unusual, sort_keys=True).encode()).hexdigest()[:8]
            run = todays_settings(settings | {"game": game})
            yield digest, name, run | {"given": [*given], "ignored": run["ignored"] | paths}
