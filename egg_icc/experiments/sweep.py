"""Every run of a grid, into one folder."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egg_icc.errors import InputError, RunError
from egg_icc.experiments.collecting import SWEEP, planned
from egg_icc.experiments.editions import Edition
from egg_icc.experiments.grids import Settings, configure
from egg_icc.experiments.launchers import Jobs, Launcher
from egg_icc.flags import as_flags, result_settings
from egg_icc.runs.config import RESULT, GameConfig
from egg_icc.runs.folders import check_folder
from egg_icc.store.files import write_json
from egg_icc.store.locks import locked
from egg_icc.store.process import stoppable


def run_sweep(grid: Sequence[Settings], edition: Edition, folder: Path, launcher: Launcher) -> None:
    """Do the runs that have no result yet. A failure stops no other run, and is raised when all have ended."""
    configs = checked_configs(grid, edition, folder)
    with locked(folder):
        edition.store(folder)
        write_json(folder / SWEEP, {"runs": list(dict.fromkeys([*planned(folder), *configs]))})
        missing = {name: partial(edition.games[c.GAME].run, c) for name, c in configs.items() if not _finished(c)}
        launch(missing, folder, launcher, configs.values(), total=len(configs), unit="run")


def checked_configs(grid: Sequence[Settings], edition: Edition, folder: Path) -> dict[str, GameConfig]:
    """Each run's settings by its name. They are all tried first, with their data and against what the folder holds."""
    configs, digests = {}, dict[Any, str | None]()
    for settings in grid:
        try:
            config = configure(settings, folder, edition)
            key = (config.GAME, *result_settings(config.changed(random_seed=0)).items())
            with suppress(InputError) if _finished(config) else nullcontext():  # a finished run's data may be gone
                if key not in digests:
                    digest, notes = edition.games[config.GAME].check(config)
                    if notes and digest not in digests.values():  # the runs are quiet, so this says how a file was read
                        print(*notes, sep="\n", file=sys.stderr)
                    digests[key] = digest
            check_folder(config, digests.get(key))
        except InputError as error:
            flags = as_flags(settings) or "the default settings"
            raise InputError(f"in the run with {flags}: {error}. No run was started") from error
        configs[config.folder().name] = config
    return configs


def _finished(config: GameConfig) -> bool:
    return (config.folder() / RESULT).exists()


def launch(jobs: Jobs, folder: Path, launcher: Launcher, configs: Iterable[GameConfig], total: int, unit: str) -> None:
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
