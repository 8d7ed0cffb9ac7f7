"""The paper's hyperparameter search (appendix A.4): uniform draws for each cell, chosen on validation accuracy."""

import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from egg_icc.engine import Callback, Interaction
from egg_icc.errors import Diverged, InputError, import_extra
from egg_icc.experiments.editions import Edition
from egg_icc.experiments.grids import Settings, configure
from egg_icc.experiments.launchers import Launcher
from egg_icc.experiments.sweep import checked_configs, launch
from egg_icc.settings.reference import Config
from egg_icc.store.files import read_json, write_json
from egg_icc.store.locks import locked
from egg_icc.training import train
from egg_icc.training.procedure import check
from egg_icc.training.run import read_log

BEST, DRAWS = "best.json", "draws.json"

# Tables 5 and 6.
_SPACE: dict[str, list[Any]] = {
    "hidden": [16, 32, 64, 128],
    "lr": [0.0001, 0.001, 0.01],
    "scheduler": ["none", "plateau", "cyclic"],
}
_TRANSFORMER_SPACE = _SPACE | {"n_heads": [1, 2, 8], "dropout": [0.0, 0.2, 0.5]}
_EPOCHS_BETWEEN_REPORTS = 10
_WARM_UP_EPOCHS = 50  # the cyclic schedule takes about this long to rise

Draw = dict[str, Any]
"""The drawn `settings`, their `merit` (None if pruned), and the `reports` that pruning saw, as `[epoch, merit]`."""


def search(
    grid: Sequence[Settings], edition: Edition, folder: Path, launcher: Launcher, n_draws: int, prune: bool, seed: int
) -> Path:
    """Search each combination of the grid, over the flags that it leaves open. Returns a grid of the winners.

    The draws train on `seed`. The winners keep the grid's own seeds, which therefore take no part in tuning.
    """
    import_extra("optuna", "search")
    configs = [_reference(settings, folder, edition) for settings in grid]
    if any(config.random_seed == seed for config in configs):
        raise InputError(f"seed {seed} is in the grid, so it must not tune; choose another --seed")
    cells: dict[str, tuple[Settings, list[int]]] = {}
    for settings, config in zip(grid, configs, strict=True):
        cell = settings | {"random_seed": seed}
        cells.setdefault(configure(cell, folder, edition).name(), (cell, []))[1].append(config.random_seed)
    checked_configs([cell for cell, _ in cells.values()], edition, folder)
    with locked(folder):
        edition.store(folder)
        jobs = {
            name: partial(_search_cell, cell, edition, folder / name, n_draws, prune)
            for name, (cell, _) in cells.items()
        }
        launch(jobs, folder, launcher, configs, total=len(jobs), unit="cell")
        winners = [cell | _best(folder / name) | {"random_seed": seeds} for name, (cell, seeds) in cells.items()]
        write_json(folder / BEST, {"grids": winners, "edition": edition.record()})
    return folder / BEST


def _reference(settings: Settings, parent: Path, edition: Edition) -> Config:
    config = configure(settings, parent, edition)
    if not isinstance(config, Config):
        raise InputError(f"the search is the reference game's; sweep a grid for the {config.GAME} game")
    return config


def _best(folder: Path) -> Settings:
    completed = [draw for draw in read_json(folder / DRAWS)["draws"] if draw["merit"] is not None]
    return max(completed, key=lambda draw: draw["merit"])["settings"]


def _search_cell(cell: Settings, edition: Edition, folder: Path, n_draws: int, prune: bool) -> None:
    """The draws so far are in a file of ours, since a kill can leave Optuna's journal locked or unreadable."""
    config = _reference(cell, folder, edition)
    space, digest = _TRANSFORMER_SPACE if config.arch == "transformer" else _SPACE, check(config)[0]
    with locked(folder):
        record: dict[str, Any] = {"data_digest": digest, "draws": []}
        record |= read_json(folder / DRAWS) if (folder / DRAWS).exists() else {}
        if record["data_digest"] != digest:
            raise InputError(f"the data has changed since the search in {folder} began; choose another --out")
        while len(record["draws"]) < n_draws:
            # A draw depends on its number alone, so one that was cut off is drawn again and resumes its own folder.
            seed = zlib.crc32(f"{folder.name} {len(record['draws'])}".encode())
            trial = _study(record["draws"], seed, prune).ask()
            drawn = {
                name: trial.suggest_categorical(name, values) for name, values in space.items() if name not in cell
            }
            record["draws"].append({"settings": drawn, **_try(_reference(cell | drawn, folder, edition), trial)})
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


def _try(config: Config, trial: Any) -> Draw:
    judge = _Judge(trial, both_ways=bool(config.self_play or config.imitation))
    merit: float | None
    try:
        for row in read_log(config.folder()):  # a run that resumes is judged as if it had never stopped
            if "val_acc" in row:
                judge.report(int(row["epoch"]), row["val_acc"], row["val_acc_swapped"])
        val = train(config, [judge]).result["val"]
        merit = judge.merit(val["trained"]["mean"], val["swapped"]["mean"])
    except _Pruned:
        merit = None
    except Diverged:
        merit = 0.0
    return {"merit": merit, "reports": list(judge.reports.items())}


class _Pruned(Exception):
    pass


class _Judge(Callback):
    def __init__(self, trial: Any, both_ways: bool) -> None:
        self.trial, self.both_ways, self.reports = trial, both_ways, dict[int, float]()

    def merit(self, trained: float, swapped: float) -> float:
        """Where agents never practise the other role, the swapped direction is a control, and is not chosen on."""
        return (trained + swapped) / 2 if self.both_ways else trained

    def report(self, epoch: int, trained: float, swapped: float) -> None:
        if epoch % _EPOCHS_BETWEEN_REPORTS == 0 and epoch not in self.reports:
            self.reports[epoch] = self.merit(trained, swapped)
            self.trial.report(self.reports[epoch], epoch)
            if self.trial.should_prune():
                raise _Pruned

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.report(epoch, logs.aux["acc"].mean().item(), logs.aux["acc_swapped"].mean().item())
