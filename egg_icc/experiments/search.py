"""The paper's hyperparameter search (appendix A.4): uniform draws for each cell, chosen on validation accuracy."""

import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from egg_icc.config import Config
from egg_icc.engine import Callback, Interaction
from egg_icc.errors import InputError, RunError, import_extra
from egg_icc.experiments.grids import Settings, configure
from egg_icc.experiments.launchers import Launcher
from egg_icc.experiments.sweep import checked_configs, launch
from egg_icc.storage import locked, write_json
from egg_icc.training import train

BEST = "best.json"

# Tables 5 and 6.
_SPACE: dict[str, list[Any]] = {
    "hidden": [16, 32, 64, 128],
    "lr": [0.0001, 0.001, 0.01],
    "scheduler": ["none", "plateau", "cyclic"],
}
_TRANSFORMER_SPACE = _SPACE | {"n_heads": [1, 2, 8], "dropout": [0.0, 0.2, 0.5]}
_EPOCHS_BETWEEN_REPORTS = 10
_WARM_UP_EPOCHS = 50  # the cyclic schedule takes about this long to rise


def search(grid: Sequence[Settings], folder: Path, launcher: Launcher, n_draws: int, prune: bool, seed: int) -> Path:
    """Search each combination of the grid, over the flags that it leaves open. Returns a grid of the winners.

    The draws train on `seed`. The winners keep the grid's own seeds, which therefore take no part in tuning.
    """
    optuna = import_extra("optuna", "search")
    cells: dict[str, tuple[Settings, list[int]]] = {}
    for settings in grid:
        cell = settings | {"random_seed": seed}
        ((name, config),) = checked_configs([cell], folder).items()
        if not isinstance(config, Config):
            raise InputError("the search is the reference game's; sweep a grid for the repeated game")
        cells.setdefault(name, (cell, []))[1].append(configure(settings, folder).random_seed)
    if any(seed in seeds for _, seeds in cells.values()):
        raise InputError(f"seed {seed} is in the grid, so it must not tune; choose another --seed")
    with locked(folder):
        jobs = {name: partial(_search_cell, cell, folder / name, n_draws, prune) for name, (cell, _) in cells.items()}
        launch(jobs, folder, launcher, total=len(jobs), unit="cell")
        winners = [
            cell | _study(optuna, folder / name).best_params | {"random_seed": seeds}
            for name, (cell, seeds) in cells.items()
        ]
        write_json(folder / BEST, {"grids": winners})
    return folder / BEST


def _study(optuna: Any, folder: Path, prune: bool = False) -> Any:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(folder / "study.log")))
    pruner = optuna.pruners.MedianPruner(n_warmup_steps=_WARM_UP_EPOCHS) if prune else optuna.pruners.NopPruner()
    return optuna.create_study(
        storage=storage, study_name="cell", direction="maximize", pruner=pruner, load_if_exists=True
    )


def _search_cell(cell: Settings, folder: Path, n_draws: int, prune: bool) -> None:
    optuna = import_extra("optuna", "search")
    states = optuna.trial.TrialState
    space = _SPACE if cell.get("arch") == "rnn" else _TRANSFORMER_SPACE
    with locked(folder):
        study = _study(optuna, folder, prune)
        for cut_off in study.get_trials(states=[states.RUNNING]):
            study.tell(cut_off.number, state=states.FAIL)
        for draw in range(len(study.get_trials(states=[states.COMPLETE, states.PRUNED])), n_draws):
            # A draw depends on its number alone, so one that was cut off is drawn again and resumes its own folder.
            study.sampler = optuna.samplers.RandomSampler(zlib.crc32(f"{folder.name} {draw}".encode()))
            trial = study.ask()
            drawn = {
                name: trial.suggest_categorical(name, values) for name, values in space.items() if name not in cell
            }
            config = configure(cell | drawn, folder)
            both_ways = bool(config.self_play or config.imitation)
            try:
                val = train(config, [_Pruning(optuna, trial, both_ways)] if prune else []).result["val"]
            except optuna.TrialPruned:
                study.tell(trial, state=states.PRUNED)
            except RunError as error:
                if isinstance(error.__cause__, OSError):
                    raise
                study.tell(trial, 0.0)  # a draw that diverges is simply a bad one
            else:
                study.tell(trial, _merit(val["trained"]["mean"], val["swapped"]["mean"], both_ways))


def _merit(trained: float, swapped: float, both_ways: bool) -> float:
    """Where agents never practise the other role, the swapped direction is a control, and must not be chosen on."""
    return (trained + swapped) / 2 if both_ways else trained


class _Pruning(Callback):
    def __init__(self, optuna: Any, trial: Any, both_ways: bool) -> None:
        self.optuna, self.trial, self.both_ways = optuna, trial, both_ways

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        if epoch % _EPOCHS_BETWEEN_REPORTS == 0:
            trained, swapped = (logs.aux[name].mean().item() for name in ("acc", "acc_swapped"))
            self.trial.report(_merit(trained, swapped, self.both_ways), epoch)
            if self.trial.should_prune():
                raise self.optuna.TrialPruned
