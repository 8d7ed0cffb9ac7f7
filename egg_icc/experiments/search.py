"""A hyperparameter search: uniform draws from a game's space, chosen on validation data."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from egg_icc.callbacks.progress import means
from egg_icc.engine import Callback, Interaction
from egg_icc.errors import Diverged, InputError, import_extra
from egg_icc.experiments.editions import Edition
from egg_icc.experiments.grids import Settings, configure
from egg_icc.experiments.halving import halve, open_choices, plan_of, validations
from egg_icc.experiments.launchers import Launcher
from egg_icc.experiments.sweep import checked_configs, launch
from egg_icc.runs.config import GameConfig
from egg_icc.runs.game import Game
from egg_icc.store.files import read_json, write_json
from egg_icc.store.locks import locked

BEST, DRAWS = "best.json", "draws.json"

_EPOCHS_BETWEEN_REPORTS = 10
_WARM_UP_EPOCHS = 50  # the cyclic schedule takes about this long to rise

Draw = dict[str, Any]
"""The drawn `settings`, their `merit` (None if pruned), and the `reports` that pruning saw, as `[epoch, merit]`."""


def run_search(
    grid: Sequence[Settings],
    edition: Edition,
    folder: Path,
    launcher: Launcher,
    n_draws: int,
    prune: bool,
    seed: int,
    rows: bool = False,
) -> Path:
    """Search over the flags that a grid leaves open. Returns a grid of the winners.

    Each combination has its own search, or with `rows`, shares one with those that differ only in their condition.
    The draws train on `seed`, and a row's last round on the next seeds too. The winners
    keep the grid's own seeds, which therefore take no part in tuning.
    """
    if not rows:
        import_extra("optuna", "search")
    configs = [configure(settings, folder, edition) for settings in grid]
    tuning = range(seed, seed + (edition.last_round_seeds if rows else 1))
    if taken := [config.random_seed for config in configs if config.random_seed in tuning]:
        raise InputError(f"seed {taken[0]} is in the grid, so it must not tune; choose another --seed")
    searched: dict[str, Settings] = {}
    cells: dict[str, tuple[Settings, str, list[int]]] = {}
    for settings, config in zip(grid, configs, strict=True):
        cell = settings | {"random_seed": seed}
        plan = plan_of(edition.games[config.GAME])
        shared = {name: value for name, value in cell.items() if not (rows and name in plan.within_a_row)}
        name = ("row_" if rows else "") + configure(shared, folder, edition).folder().name
        searched.setdefault(name, shared)
        cells.setdefault(configure(cell, folder, edition).folder().name, (cell, name, []))[2].append(config.random_seed)
    checked_configs(list(searched.values()), edition, folder)
    with locked(folder):
        edition.store(folder)
        work = partial(_search_row, n_draws=n_draws) if rows else partial(_search_cell, n_draws=n_draws, prune=prune)
        jobs = {name: partial(work, settings, edition, folder / name) for name, settings in searched.items()}
        launch(jobs, folder, launcher, configs, total=len(jobs), unit="row" if rows else "cell")
        winners = [cell | _best(folder / name) | {"random_seed": seeds} for cell, name, seeds in cells.values()]
        write_json(folder / BEST, {"grids": winners, "edition": edition.record()})
    return folder / BEST


def _best(folder: Path) -> Settings:
    record = read_json(folder / DRAWS)
    if "winner" in record:
        return record["winner"]
    return max((draw for draw in record["draws"] if draw["merit"] is not None), key=lambda draw: draw["merit"])[
        "settings"
    ]


@contextmanager
def _record(game: Game[Any], config: GameConfig, folder: Path) -> Iterator[dict[str, Any]]:
    """The draws so far are in a file of ours, since a kill can leave Optuna's journal locked or unreadable."""
    digest = game.check(config)[0]
    with locked(folder):
        record: dict[str, Any] = {"data_digest": digest, "draws": []}
        record |= read_json(folder / DRAWS) if (folder / DRAWS).exists() else {}
        if record["data_digest"] != digest:
            raise InputError(f"the data has changed since the search in {folder} began; choose another --out")
        yield record


def _search_row(row: Settings, edition: Edition, folder: Path, n_draws: int) -> None:
    config = configure(row, folder, edition)
    with _record(edition.games[config.GAME], config, folder) as record:
        halve(row, edition, folder, record, partial(write_json, folder / DRAWS, record), n_draws)


def _search_cell(cell: Settings, edition: Edition, folder: Path, n_draws: int, prune: bool) -> None:
    config = configure(cell, folder, edition)
    game = edition.games[config.GAME]
    space = open_choices(edition, config, cell)
    with _record(game, config, folder) as record:
        while len(record["draws"]) < n_draws:
            # A draw depends on its number alone, so one that was cut off is drawn again and resumes its own folder.
            seed = zlib.crc32(f"{folder.name} {len(record['draws'])}".encode())
            trial = _study(record["draws"], seed, prune).ask()
            drawn = {name: trial.suggest_categorical(name, values) for name, values in space.items()}
            record["draws"].append({"settings": drawn, **_try(game, configure(cell | drawn, folder, edition), trial)})
            write_json(folder / DRAWS, record)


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
        self.trial, self.merit, self.reports = trial, merit, dict[int, float]()

    def report(self, epoch: int, logged: Mapping[str, float]) -> None:
        if epoch % _EPOCHS_BETWEEN_REPORTS == 0 and epoch not in self.reports:
            self.reports[epoch] = self.merit(logged)
            self.trial.report(self.reports[epoch], epoch)
            if self.trial.should_prune():
                raise _Pruned

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.report(epoch, means(loss, logs))
