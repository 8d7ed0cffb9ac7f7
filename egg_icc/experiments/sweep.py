"""Every run of a grid, into one folder."""

import dataclasses
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egg_icc.config import Config
from egg_icc.errors import InputError, Interrupted, RunError
from egg_icc.experiments.grids import Settings, configure, describe
from egg_icc.experiments.launchers import Jobs, Launcher
from egg_icc.flags import science
from egg_icc.storage import locked, read_json, write_json
from egg_icc.training import train
from egg_icc.training.procedure import check
from egg_icc.training.run import RESULT

INDEX = "sweep.json"


def sweep(grid: Sequence[Settings], folder: Path, launcher: Launcher) -> None:
    """Do the runs that have no result yet. A failure stops no other run, and is raised when all have ended."""
    configs = checked_configs(grid, folder)
    with locked(folder):
        earlier = read_json(folder / INDEX).get("runs", []) if (folder / INDEX).exists() else []
        write_json(folder / INDEX, {"runs": list(dict.fromkeys([*earlier, *configs]))})
        missing = {name: partial(_run, config) for name, config in configs.items() if not _finished(config)}
        launch(missing, folder, launcher, total=len(configs), unit="run")


def checked_configs(grid: Sequence[Settings], folder: Path) -> dict[str, Any]:
    """Each run's settings by its name. The settings and the data of all unfinished runs are tried first."""
    configs, tried = {}, set()
    for settings in grid:
        try:
            config = configure(settings, folder)
            key = tuple(science(dataclasses.replace(config, random_seed=0)).items())
            if key not in tried and not _finished(config):
                _check(config)
                tried.add(key)
        except InputError as error:
            raise InputError(f"in the run with {describe(settings)}: {error}. No run was started") from error
        configs[config.folder().name] = config
    return configs


def _finished(config: Any) -> bool:
    return (config.folder() / RESULT).exists()


def _check(config: Any) -> None:
    if isinstance(config, Config):
        return check(config)
    for name in ("replay", "captions", "images", "agent", "stranger"):
        if (path := getattr(config, name)) is not None and not Path(path).expanduser().exists():
            raise InputError(f"--{name} names {path}, which does not exist")
    return None


def _run(config: Any) -> None:
    if isinstance(config, Config):
        train(config)
    else:
        from egg_icc.adaptation import play_repeated

        play_repeated(config)


def launch(jobs: Jobs, folder: Path, launcher: Launcher, total: int, unit: str) -> None:
    """Run the jobs behind a progress bar that shows the time left, and name each one that fails."""
    failed = []
    try:
        with tqdm(total=total, initial=total - len(jobs), unit=unit, smoothing=0) as bar:
            for name, failure in launcher.run(jobs, folder) if jobs else ():
                if failure is not None:
                    failed.append(name)
                    bar.write(f"{name} failed: {failure}", file=sys.stderr)
                bar.update()
    except KeyboardInterrupt:
        raise Interrupted(f"stopped; the same command goes on from what is in {folder}") from None
    if failed:
        raise RunError(
            f"{len(failed)} of {total} {unit}s failed: {', '.join(failed)}. The same command tries them again"
        )
