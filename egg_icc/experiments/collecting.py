"""The finished runs in a folder, in groups that differ only in their seed."""

import dataclasses
import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from egg_icc.errors import InputError
from egg_icc.flags import flags_of, result_settings
from egg_icc.runs.config import RESULT, GameConfig, TrainingConfig
from egg_icc.runs.folders import StoredConfig, read_config
from egg_icc.runs.game import Games
from egg_icc.runs.measures import OWN_SPLIT, Group
from egg_icc.store.files import read_json
from egg_icc.store.migrations import comparable_results

SWEEP = "sweep.json"
PACKED = ".runs.json"
"""How a file ends that has, under `runs`, the `config` and the `result` of each run by its name."""


class Finished(NamedTuple):
    name: str
    """Its folder, from the one that was searched."""
    game: str
    config: Any
    """None if the game is not known."""
    settings: dict[str, Any]
    """Those that can change what the result holds."""
    digest: str
    result: dict[str, Any]
    folder: Path | None = None


def finished_runs(source: Path, games: Games) -> list[Finished]:
    """Every run beneath a folder, or in a packed file. It needs only each run's `config.json` and `result.json`."""
    if not (source.is_dir() or source.name.endswith(PACKED)):
        raise InputError(f"{source} is not a folder; give the one that --out named")
    runs = []
    for path in _result_files(source) if source.is_dir() else [source]:
        inside = path.relative_to(source)
        if path.name == RESULT:
            name = inside.parent.as_posix() if inside.parent.name else source.resolve().name
            runs.append(
                _finished(name, read_config(path.parent), read_json(path), games)._replace(
                    folder=path.parent.absolute()
                )
            )
            continue
        prefix = inside.as_posix().removesuffix(PACKED) + "/" if inside.name else ""
        try:
            packed = [(name, {**run["config"]}, {**run["result"]}) for name, run in read_json(path)["runs"].items()]
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} does not have a config and a result for each of its runs") from error
        runs += [_finished(prefix + name, StoredConfig.of(path, one), result, games) for name, one, result in packed]
    if not runs:
        raise InputError(f"{source} holds no finished run yet")
    results = comparable_results([run.result for run in runs])
    return [run._replace(result=result) for run, result in zip(runs, results, strict=True)]


def _result_files(source: Path) -> Iterator[Path]:
    """Links are followed, but no folder counts twice."""
    seen = set()
    for folder, inner, names in os.walk(source, followlinks=True):
        is_new = (real := os.path.realpath(folder)) not in seen
        seen.add(real)
        inner[:] = sorted(inner) if is_new else []
        yield from (
            Path(folder, name) for name in sorted(names) if is_new and (name == RESULT or name.endswith(PACKED))
        )


def _finished(name: str, stored: StoredConfig, result: dict[str, Any], games: Games) -> Finished:
    if stored.game in games:
        config = stored.parse(games[stored.game].config)
        return Finished(name, stored.game, config, result_settings(config), stored.digest, result)
    running = flags_of(TrainingConfig).keys() - result_settings(TrainingConfig).keys()
    settings = {
        n: value for n, value in stored.settings.items() if n not in running and not isinstance(value, list | dict)
    }
    return Finished(name, stored.game, None, {"random_seed": 0} | settings, stored.digest, result)


def compared_settings(run: Finished) -> dict[str, Any]:
    """Those in which the runs of a group do not differ."""
    kind: Any = type(run.config) if isinstance(run.config, GameConfig) else run.config or TrainingConfig
    free = _free_settings(kind)
    return {name: value for name, value in run.settings.items() if name not in free}


@functools.cache
def _free_settings(kind: Any) -> set[str]:
    return {"random_seed", *(name for name, one in flags_of(kind).items() if one.changes == "measures")}


def _seed_splits(run: Finished) -> bool:
    """Items from a file need their digest to show that they are the same."""
    known = "items_digest" in run.result or run.settings.get("dataset", "shapes") == "shapes"
    return known and run.settings.get("data_seed") == run.settings["random_seed"]


def collect(source: Path, games: Games) -> list[Group]:
    return grouped(finished_runs(source, games))


def grouped(runs: Sequence[Finished]) -> list[Group]:
    """A run whose seed is also its `data_seed` has its own split, unless other seeds share that split."""
    every, groups = [*map(compared_settings, runs)], defaultdict[Any, dict[str, Group]](dict)
    keys = [(run.game, frozenset(settings.items())) for run, settings in zip(runs, every, strict=True)]
    shared = {key for key, run in zip(keys, runs, strict=True) if not _seed_splits(run)}
    if len({run.settings["random_seed"] for key, run in zip(keys, runs, strict=True) if key not in shared}) == 1:
        shared = {*keys}  # one seed cannot show that its split is its own
    common = _in_common(runs)
    for key, run, settings in zip(keys, runs, every, strict=True):
        settings = settings | ({} if key in shared else {"data_seed": OWN_SPLIT})
        digest = run.digest if key in shared else str(run.result.get("items_digest"))
        by_data, seed = groups[run.game, frozenset(settings.items())], run.settings["random_seed"]
        if digest not in by_data:
            by_data[digest] = _new_group(run, settings, common)
        group = by_data[digest]
        group.results[seed] = group.results.get(seed, {}) | run.result  # they differ only in what they measured
        group.splits[seed] = run.settings.get("data_seed"), run.digest
        group.folders.setdefault(seed, []).extend([run.folder] if run.folder else [])
    return [
        dataclasses.replace(group, data=digest[:8]) if len(by_data) > 1 else group
        for by_data in groups.values()
        for digest, group in by_data.items()
    ]


def _in_common(runs: Sequence[Finished]) -> dict[str, dict[str, Any]]:
    """For each game that is not known, the settings that all its runs have. They stand in for its defaults."""
    common: dict[str, dict[str, Any]] = {}
    for run in (run for run in runs if run.config is None):
        common[run.game] = dict(common.get(run.game, run.settings).items() & run.settings.items())
    return common


def _new_group(run: Finished, settings: dict[str, Any], common: dict[str, dict[str, Any]]) -> Group:
    usual, presets = common.get(run.game, {}), frozenset[str]()
    if run.config is not None:
        defaults = run.config.defaults()
        names = defaults.preset_names() & settings.keys()
        preset = defaults.complete({name: value for name, value in settings.items() if name not in names})
        presets = frozenset(name for name in names if settings[name] == preset[name])
        unlisted = {name: settings[name] for name in (*presets, *run.config.COORDINATES) if name in settings}
        usual = defaults.values | unlisted
    own = {name: value for name, value in settings.items() if name not in usual or value != usual[name]}
    return Group(run.game, run.config, settings, own, presets=presets)


def planned(folder: Path) -> list[str]:
    """The names of the runs that sweeps into this folder set out to do."""
    return read_json(folder / SWEEP).get("runs", []) if (folder / SWEEP).is_file() else []


def unfinished(folder: Path) -> list[str]:
    """Those of any sweep beneath the folder that have no result."""
    sweeps = sorted(path.parent for path in folder.rglob(SWEEP))
    return [name for one in sweeps for name in planned(one) if not (one / name / RESULT).exists()]
