"""The finished runs in a folder, as the one DataFrame that tables, comparisons and reports are made from."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from egg_icc.errors import InputError
from egg_icc.experiments.schema import FORMER_RULES, recorded_schema
from egg_icc.flags import flags_of, result_settings
from egg_icc.runs.config import RESULT, TrainingConfig
from egg_icc.runs.folders import StoredConfig, read_config
from egg_icc.runs.game import Games
from egg_icc.runs.measures import figures_in
from egg_icc.store import migrations
from egg_icc.store.files import FORMATS, read_json, versioned

PACKED = ".runs.json"
"""How a file ends that has, under `runs`, the `config` and the `result` of each run by its name."""

_Found = tuple[str, StoredConfig, dict[str, Any], Path | None]


def read_results(source: Path, games: Games, installed: Games | None = None) -> pd.DataFrame:
    """A row for each run beneath a folder, or in a packed file. It needs only `config.json` and `result.json`.

    The `attrs` tell the settings and measures of each game that is not `installed`.
    """
    found = [*_runs_in(source)]
    if not found:
        raise InputError(f"{source} holds no finished run yet")
    results = migrations.comparable_results([migrations.run_result(result, one.game) for _, one, result, _ in found])

    rows = []
    setting_names: dict[str, dict[str, None]] = {}
    for (name, stored, _, folder), result in zip(found, results, strict=True):
        settings, departures = _settings_and_departures(stored, games)
        setting_names.setdefault(stored.game, {}).update(dict.fromkeys(settings))
        about = {"run": name, "game": stored.game, "data_digest": stored.digest, "departures": departures}
        if stored.former_rules:
            about[FORMER_RULES] = stored.former_rules
        rows.append(about | settings | figures_in(result) | {"run_folder": folder and str(folder)})

    frame = pd.DataFrame(rows)
    for game in setting_names.keys() - (installed or games).keys():
        frame.attrs.setdefault("games", {})[game] = recorded_schema(games.get(game), [*setting_names[game]])
    return frame


def _settings_and_departures(stored: StoredConfig, games: Games) -> tuple[dict[str, Any], str]:
    """Without a game's code, every stored value is a setting, unless it is one that changes no result in any game."""
    if stored.game in games:
        config = stored.parse(games[stored.game].config)
        return result_settings(config), " ".join(config.departures())
    running = flags_of(TrainingConfig).keys() - result_settings(TrainingConfig).keys()
    plain = {name: value for name, value in stored.settings.items() if not isinstance(value, list | dict)}
    return {"random_seed": 0} | {name: value for name, value in plain.items() if name not in running}, ""


def _runs_in(source: Path) -> Iterator[_Found]:
    """Each run's name, config, stored result and folder."""
    if not source.is_dir():
        if not source.name.endswith(PACKED):
            raise InputError(f"{source} is not a folder; give the one that --out named")
        yield from _packed_runs(source, "")
        return
    for path in _result_files(source):
        inside = path.relative_to(source)
        if path.name == RESULT:
            name = inside.parent.as_posix() if inside.parent.name else source.resolve().name
            yield name, read_config(path.parent), read_json(path), path.parent.absolute()
        else:
            yield from _packed_runs(path, inside.as_posix().removesuffix(PACKED) + "/")


def _packed_runs(path: Path, prefix: str) -> list[_Found]:
    try:
        runs = [(name, {**run["config"]}, {**run["result"]}) for name, run in read_json(path)["runs"].items()]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} does not have a config and a result for each of its runs") from error
    return [
        (prefix + name, StoredConfig.of(path, config), versioned(path, result, FORMATS[RESULT]), None)
        for name, config, result in runs
    ]


def _result_files(source: Path) -> Iterator[Path]:
    """Links are followed, but no folder counts twice."""
    seen = set()
    for folder, inner, names in os.walk(source, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            inner.clear()
            continue
        seen.add(real)
        inner.sort()
        yield from (Path(folder, name) for name in sorted(names) if name == RESULT or name.endswith(PACKED))
