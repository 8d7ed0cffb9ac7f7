"""A hyperparameter search: uniform draws from a game's space, chosen on validation data."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from egg_icc.callbacks.progress import means
from egg_icc.engine import Callback, Interaction
from egg_icc.errors import Diverged, InputError, import_extra
from egg_icc.experiments.grids import BEST, Grid
from egg_icc.experiments.halving import LAST_ROUND_SEEDS, halve
from egg_icc.experiments.launchers import Launcher
from egg_icc.experiments.plans import SEARCH, PlannedRuns, Request, Settings, asked, plan_entry
from egg_icc.experiments.sweep import checked_configs, launch
from egg_icc.experiments.tuning import Tuning, plan_of, validations
from egg_icc.flags import flags_of
from egg_icc.runs.config import GameConfig
from egg_icc.runs.folders import with_settings
from egg_icc.runs.game import Game, Games
from egg_icc.store import migrations
from egg_icc.store.files import read_json, write_json
from egg_icc.store.locks import locked

DRAWS = "draws.json"

_EPOCHS_BETWEEN_REPORTS = 10
_WARM_UP_EPOCHS = 50  # the cyclic schedule takes about this long to rise

Draw = dict[str, Any]
"""The drawn `settings`, their `merit` (None if pruned), and the `reports` that pruning saw, as `[epoch, merit]`."""


def run_search(
    grid: Grid, games: Games, folder: Path, launcher: Launcher, n_draws: int, prune: bool, seed: int, rows: bool = False
) -> Path:
    """Search over the flags that a grid leaves open. Returns a grid of the winners.

    Each combination has its own search, or with `rows`, shares one with those that differ only in their condition.
    The draws train on `seed`, and a row's last round on the next seeds too. The winners keep the grid's own seeds,
    which therefore take no part in tuning.
    """
    if not rows:
        import_extra("optuna", "search")
    for request in grid.requests:
        if 0 <= request.config.random_seed - seed < (LAST_ROUND_SEEDS if rows else 1):
            taken = request.config.random_seed
            raise InputError(f"seed {taken} is in the grid, so it must not tune; choose another --seed")

    cells, grid_seeds = _cells(grid, games, seed)
    shared = [_row_of(cell, games) if rows else cell for cell in cells]
    conditions = [_conditions_of(row, games) if rows else {} for row in shared]
    every = [*cells, *shared, *(one for some in conditions for one in some.values())]
    plan = PlannedRuns(folder / SEARCH, migrations.search_plan(folder / SEARCH, asked(every)), grid.winners)
    plan.refuse_unused_flags(cells)
    checked_configs(shared, plan, games)
    tunings = [_tuning(row, some, plan, games) for row, some in zip(shared, conditions, strict=True)]
    configs = [plan.config_of(cell) for cell in cells]

    with locked(folder):
        plan.save(grid.built_in)
        work = partial(search_row, n_draws=n_draws) if rows else partial(search_cell, n_draws=n_draws, prune=prune)
        jobs = {tuning.folder.name: partial(work, tuning) for tuning in tunings}
        launch(jobs, folder, launcher, configs, total=len(jobs), unit="row" if rows else "cell")
        winners = []
        runs = {}
        for cell, config, tuning, seeds in zip(cells, configs, tunings, grid_seeds, strict=True):
            best = _best(tuning.folder)
            winners.append(cell.flags | best | {"random_seed": seeds})
            runs[config.folder().name] = plan_entry(with_settings(config, best), cell.given | best)
        write_json(folder / BEST, {"grids": winners, "runs": runs})
    return folder / BEST


def _cells(grid: Grid, games: Games, seed: int) -> tuple[list[Request], list[list[int]]]:
    """The grid's combinations on the seed that tunes, and for each of them the seeds that it has in the grid."""
    cells: dict[str, Request] = {}
    seeds: dict[str, dict[int, None]] = {}
    for request in grid.requests:
        cell = Request.of(request.flags | {"random_seed": seed}, games)
        name = cell.config.folder_name()
        cells.setdefault(name, cell)
        seeds.setdefault(name, {})[request.config.random_seed] = None
    return [*cells.values()], [[*some] for some in seeds.values()]


def _row_of(cell: Request, games: Games) -> Request:
    within_a_row = plan_of(games[cell.config.GAME]).within_a_row
    return Request.of({name: value for name, value in cell.flags.items() if name not in within_a_row}, games)


def _conditions_of(row: Request, games: Games) -> dict[str, Request]:
    conditions = plan_of(games[row.config.GAME]).conditions
    return {name: Request.of(row.flags | flags, games) for name, flags in conditions.items()}


def _tuning(request: Request, conditions: Mapping[str, Request], plan: PlannedRuns, games: Games) -> Tuning:
    game = games[request.config.GAME]
    base = plan.config_of(request)
    space = plan_of(game).space(base)
    return Tuning(
        game=game,
        folder=base.folder().with_name(("row_" if conditions else "") + base.folder().name),
        base=base,
        conditions={name: plan.config_of(one) for name, one in conditions.items()},
        choices={name: values for name, values in space.items() if name not in request.flags and _counts(name, base)},
        own_splits="data_seed" in request.seeds,
    )


def _counts(name: str, config: GameConfig) -> bool:
    """Whether a flag has an effect in a run, as the temperature has none under REINFORCE."""
    need = flags_of(config)[name].needs
    return need is None or bool(need.is_met(config))


def _best(folder: Path) -> Settings:
    record = read_json(folder / DRAWS)
    if "winner" in record:
        return record["winner"]
    completed = [draw for draw in record["draws"] if draw["merit"] is not None]
    return max(completed, key=lambda draw: draw["merit"])["settings"]


@contextmanager
def _record(tuning: Tuning) -> Iterator[dict[str, Any]]:
    """The draws so far are in a file of ours, since a kill can leave Optuna's journal locked or unreadable."""
    digest, _ = tuning.game.check(tuning.base)
    path = tuning.folder / DRAWS
    with locked(tuning.folder):
        record: dict[str, Any] = {"data_digest": digest, "draws": []}
        if path.exists():
            record |= migrations.draws(path)
        if record["data_digest"] != digest:
            raise InputError(f"the data has changed since the search in {tuning.folder} began; choose another --out")
        yield record


def search_row(tuning: Tuning, n_draws: int) -> None:
    with _record(tuning) as record:
        halve(tuning, record, partial(write_json, tuning.folder / DRAWS, record), n_draws)


def search_cell(tuning: Tuning, n_draws: int, prune: bool) -> None:
    with _record(tuning) as record:
        while len(record["draws"]) < n_draws:
            # A draw depends on its number alone, so one that was cut off is drawn again and resumes its own folder.
            seed = zlib.crc32(f"{tuning.folder.name} {len(record['draws'])}".encode())
            trial = _study(record["draws"], seed, prune).ask()
            drawn = {name: trial.suggest_categorical(name, values) for name, values in tuning.choices.items()}
            outcome = _try(tuning.game, tuning.config_of(tuning.base, drawn), trial)
            record["draws"].append({"settings": drawn, **outcome})
            write_json(tuning.folder / DRAWS, record)


def _study(draws: list[Draw], seed: int, prune: bool) -> Any:
    """A study in memory that knows how the earlier draws went."""
    optuna = import_extra("optuna", "search")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    pruner = optuna.pruners.MedianPruner(n_warmup_steps=_WARM_UP_EPOCHS) if prune else optuna.pruners.NopPruner()
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(seed), pruner=pruner)
    for draw in (draw for draw in draws if draw["merit"] is not None):  # the median is of those that completed
        study.add_trial(optuna.trial.create_trial(value=draw["merit"], intermediate_values=dict(draw["reports"])))
    return study


def _try(game: Game[Any], config: GameConfig, trial: Any) -> Draw:
    judge = _Judge(trial, partial(plan_of(game).merit, config))
    found: float | None
    try:
        for epoch, logged in validations(config.folder()).items():  # a resumed run is judged as if it had never stopped
            judge.report(epoch, logged)
        found = plan_of(game).final_merit(config, game.run(config, [judge]).result)
    except _Pruned:
        found = None
    except Diverged:
        found = 0.0
    return {"merit": found, "reports": list(judge.reports.items())}


class _Pruned(Exception):
    pass


class _Judge(Callback):
    def __init__(self, trial: Any, merit: Callable[[Mapping[str, float]], float]) -> None:
        self.trial = trial
        self.merit = merit
        self.reports: dict[int, float] = {}

    def report(self, epoch: int, logged: Mapping[str, float]) -> None:
        if epoch % _EPOCHS_BETWEEN_REPORTS == 0 and epoch not in self.reports:
            self.reports[epoch] = self.merit(logged)
            self.trial.report(self.reports[epoch], epoch)
            if self.trial.should_prune():
                raise _Pruned

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.report(epoch, means(loss, logs))
