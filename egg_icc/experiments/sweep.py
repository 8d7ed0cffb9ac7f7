"""Every run of a grid, into one folder."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egg_icc.errors import InputError, RunError
from egg_icc.experiments.grids import Grid
from egg_icc.experiments.launchers import Jobs, Launcher
from egg_icc.experiments.plans import SWEEP, PlannedRuns, Request, asked, refusal
from egg_icc.flags import result_settings
from egg_icc.runs.config import CONFIG, RESULT, GameConfig
from egg_icc.runs.folders import check_folder, keeps_its_items, read_config
from egg_icc.runs.game import Games
from egg_icc.store import migrations
from egg_icc.store.locks import locked
from egg_icc.store.process import stoppable


def run_sweep(grid: Grid, games: Games, folder: Path, launcher: Launcher) -> None:
    """Do the runs that have no result yet. A failure stops no other run, and is raised when all have ended."""
    plan = PlannedRuns(folder / SWEEP, migrations.sweep_plan(folder / SWEEP, asked(grid.requests)), grid.winners)
    plan.refuse_unused_flags(grid.requests)
    configs = checked_configs(grid.requests, plan, games)
    with locked(folder):
        plan.save(grid.built_in)
        missing = {name: partial(games[one.GAME].run, one) for name, one in configs.items() if not _finished(one)}
        launch(missing, folder, launcher, configs.values(), total=len(configs), unit="run")


def checked_configs(requests: Sequence[Request], plan: PlannedRuns, games: Games) -> dict[str, GameConfig]:
    """Each run's settings by its name. They are all tried first, with their data and against what the folder holds."""
    configs = {}
    conditions = {}
    digests: dict[Any, str | None] = {}
    for request in requests:
        try:
            config = plan.config_of(request)
            condition = (config.GAME, *(result_settings(config) | {"random_seed": 0}).items())
            if condition not in digests and not keeps_its_items(config.folder()):
                with suppress(InputError) if _finished(config) else nullcontext():  # a finished run's data may be gone
                    digest, notes = games[config.GAME].check(config)
                    if notes and digest not in digests.values():  # the runs are quiet, so this says how a file was read
                        print(*notes, sep="\n", file=sys.stderr)
                    digests[condition] = digest
            check_folder(config, digests.get(condition))
        except InputError as error:
            raise refusal(request.flags, error) from error
        configs[config.folder().name] = config
        conditions[config.folder()] = condition
    _warn_of_unpooled_runs({folder: digests.get(condition) for folder, condition in conditions.items()})
    return configs


def _warn_of_unpooled_runs(digests: Mapping[Path, str | None]) -> None:
    """Given each run's folder, and the digest that its data has today."""
    begun = {folder: read_config(folder) for folder in digests if (folder / CONFIG).is_file()}
    if len(begun) == len(digests):
        return
    apart = [
        folder
        for folder, stored in begun.items()
        if stored.former_rules or (stored.keeps_its_items and digests[folder] not in (None, stored.digest))
    ]
    if apart:
        print(
            f"New runs follow today's rules, so they are not pooled with {len(apart)} stored ones, such as {apart[0]}",
            file=sys.stderr,
        )


def _finished(config: GameConfig) -> bool:
    return (config.folder() / RESULT).exists()


def launch(jobs: Jobs, folder: Path, launcher: Launcher, configs: Iterable[GameConfig], total: int, unit: str) -> None:
    """Run the jobs behind a progress bar that shows the time left, and name each one that fails."""
    failed = []
    threads = max(config.threads for config in configs)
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
