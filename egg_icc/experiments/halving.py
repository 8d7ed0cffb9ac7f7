"""One search for a whole row of a table, so that its cells differ in nothing but their condition.

1. The conditions get the same draws, no two alike.
2. A run is judged at the epoch that early stopping would keep, or by its last five validations if it keeps its last
   weights. A draw's merit is the mean over the conditions.
3. All draws train for 250 batches, the best third of them up to 750, and the best third of those up to 2,250.
   That last round is played on three seeds.
4. Of the last, those within one point of the best are too close to tell apart, and the narrowest of them wins.
"""

import itertools
import math
import operator
import random
import statistics
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from egg_icc.engine import Callback
from egg_icc.errors import Diverged, InputError
from egg_icc.experiments.editions import Edition
from egg_icc.experiments.grids import Settings, configure
from egg_icc.runs.folders import read_log
from egg_icc.runs.game import Game, SearchPlan

RUNGS = (250, 750, 2250)
_TOO_CLOSE = 0.01
_LAST_VALIDATIONS = 5


def plan_of(game: Game[Any]) -> SearchPlan:
    if game.search is None:
        raise InputError(f"the {game.config.GAME} game has no space to search; sweep a grid of its settings")
    return game.search


def open_choices(edition: Edition, config: Any, fixed: Settings) -> dict[str, list[Any]]:
    """The values of each searched flag that the grid does not set."""
    space, undrawn = plan_of(edition.games[config.GAME]).space(config), edition.undrawn.get(config.GAME, [])
    return {name: values for name, values in space.items() if name not in fixed and name not in undrawn}


def validations(folder: Path) -> dict[int, dict[str, float]]:
    """The means that a run has logged on validation data, by epoch."""
    rows = {int(row["epoch"]): row for row in read_log(folder) if "val_loss" in row}
    return {epoch: {n[4:]: value for n, value in row.items() if n.startswith("val_")} for epoch, row in rows.items()}


def halve(
    row: Settings, edition: Edition, folder: Path, record: dict[str, Any], save: Callable[[], None], n_draws: int
) -> None:
    """Fill `record` with the `draws` and the `winner`. Each draw has its `settings`, and the `rungs` it reached."""
    base = configure(row, folder, edition)
    game, choices = edition.games[base.GAME], open_choices(edition, base, row)
    every = [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]
    random.Random(base.folder().name).shuffle(every)
    draws = record["draws"]
    draws += [{"settings": settings, "rungs": []} for settings in every[len(draws) : n_draws]]
    batches, running = operator.length_hint(game.set_up(base).train_data, 1), list(draws)

    def rung(settings: Settings, epochs: int, n_seeds: int) -> dict[str, Any]:
        seeds = [{"random_seed": base.random_seed + number} for number in range(n_seeds)]
        by_seed = {
            name: [
                _merit_after(game, configure(settings | condition | seed, folder, edition), epochs) for seed in seeds
            ]
            for name, condition in plan_of(game).conditions.items()
        }
        merits = {name: statistics.fmean(found) for name, found in by_seed.items()}
        return {"epochs": epochs, "by_seed": by_seed, "merits": merits, "merit": statistics.fmean(merits.values())}

    for number, n_batches in enumerate(RUNGS):
        epochs = min(math.ceil(n_batches / batches), getattr(base, "n_epochs", n_batches))
        running = running[: max(round(len(running) / 3), 1)] if number else running
        for draw in running:
            if len(draw["rungs"]) == number:
                n_seeds = edition.last_round_seeds if number == len(RUNGS) - 1 else 1
                draw["rungs"].append(rung(row | draw["settings"], epochs, n_seeds))
                save()
        running.sort(key=lambda draw: -draw["rungs"][number]["merit"])
    close = [draw for draw in running if draw["rungs"][-1]["merit"] >= running[0]["rungs"][-1]["merit"] - _TOO_CLOSE]
    record["winner"] = min(close, key=lambda draw: draw["settings"].get(plan_of(game).width, 0))["settings"]
    save()


class _Paused(Exception):
    pass


class _Pause(Callback):
    """It runs after the checkpoint's callback, so the next rung goes on from here."""

    def __init__(self, epochs: int) -> None:
        self.epochs = epochs

    def on_epoch_begin(self, epoch: int) -> None:
        if epoch > self.epochs:
            raise _Paused


def _merit_after(game: Game[Any], config: Any, epochs: int) -> float:
    try:
        with suppress(_Paused):
            game.run(config.changed(checkpoint_freq=epochs), [_Pause(epochs)])
    except Diverged:
        return 0.0
    validated = [means for epoch, means in validations(config.folder()).items() if epoch <= epochs]
    if not validated:
        return 0.0
    if config.kept_weights == "last":
        return statistics.fmean(plan_of(game).merit(config, means) for means in validated[-_LAST_VALIDATIONS:])
    kept = max(validated, key=lambda means: means[game.watched] if game.watched else -means["loss"])
    return plan_of(game).merit(config, kept)
