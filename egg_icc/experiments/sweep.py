"""Every run of a grid, into one folder."""

import dataclasses
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egg_icc.adaptation import runs
from egg_icc.config import Config
from egg_icc.errors import InputError, RunError
from egg_icc.experiments.collecting import planned
from egg_icc.experiments.grids import Settings, configure, describe
from egg_icc.experiments.launchers import Jobs, Launcher
from egg_icc.flags import science
from egg_icc.folders import RESULT, SWEEP, check_folder
from egg_icc.process import stoppable
from egg_icc.storage import locked, write_json
from egg_icc.training import procedure


def sweep(grid: Sequence[Settings], folder: Path, launcher: Launcher) -> None:
    """Do the runs that have no result yet. A failure stops no other run, and is raised when all have ended."""
    configs = checked_configs(grid, folder)
    with locked(folder):
        write_json(folder / SWEEP, {"runs": list(dict.fromkeys([*planned(folder), *configs]))})
        missing = {name: partial(_run, config) for name, config in configs.items() if not _finished(config)}
        launch(missing, folder, launcher, configs.values(), total=len(configs), unit="run")


def checked_configs(grid: Sequence[Settings], folder: Path) -> dict[str, Any]:
    """Each run's settings by its name. They are all tried first, with their data and against what the folder holds."""
    configs, digests = {}, dict[Any, str | None]()
    for settings in grid:
        try:
            config = configure(settings, folder)
            key = tuple(science(dataclasses.replace(config, random_seed=0)).items())
            with suppress(InputError) if _finished(config) else nullcontext():  # a finished run's data may be gone
                if key not in digests:
                    digests[key] = _check(config, announced=digests.values())
            check_folder(config, digests.get(key))
        except InputError as error:
            raise InputError(f"in the run with {describe(settings)}: {error}. No run was started") from error
        configs[config.folder().name] = config
    return configs


def _finished(config: Any) -> bool:
    return (config.folder() / RESULT).exists()


def _check(config: Any, announced: Collection[str | None]) -> str | None:
    """The data's digest, if it is known before the run. The runs are quiet, so this says how a file was read."""
    if not isinstance(config, Config):
        return runs.check(config)
    digest, notes = procedure.check(config)
    if notes and digest not in announced:
        print(f"{config.dataset}:", *notes, sep="\n  ", file=sys.stderr)
    return digest


def _run(config: Any) -> None:
    if isinstance(config, Config):
        procedure.train(config)
    else:
        runs.play_repeated(config)


def launch(jobs: Jobs, folder: Path, launcher: Launcher, configs: Iterable[Any], total: int, unit: str) -> None:
    """Run the jobs behind a progress bar that shows the time left, and name each one that fails."""
    failed, threads = [], max(config.threads for config in configs)
    with (
        stoppable(f"the same command goes on from what is in {folder}"),
        tqdm(total=total, initial=total - len(jobs), unit=unit, smoothing=0) as bar,
    ):
        for name, failure in launcher.run(jobs, folder, threads) if jobs else ():
            if failure is not None:
                failed.append(name)
                bar.write(f"{name} failed: {failure}", file=sys.stderr)
            bar.update()
    if failed:
        raise RunError(
            f"{len(failed)} of {total} {unit}s failed: {', '.join(failed)}. The same command tries them again"
        )
