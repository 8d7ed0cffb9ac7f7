"""One search for a whole row of the paper's tables, so that its cells differ in nothing but their constraint.

1. The four constraints get the same draws, no two alike.
2. A run is judged at the epoch that early stopping would keep: by its validation accuracy, averaged over the
   directions that it practises. A draw's merit is the mean over the four constraints.
3. All draws train for 250 batches, the best third of them up to 750, and the best third of those up to 2,250.
4. Of the last, those within one point of the best are too close to tell apart, and the narrowest of them wins.
"""

import itertools
import math
import random
import statistics
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from egg_icc.engine import Callback
from egg_icc.errors import Diverged
from egg_icc.experiments.grids import Settings
from egg_icc.experiments.space import merit, open_choices
from egg_icc.settings.recipes import CONSTRAINTS
from egg_icc.settings.reference import Config
from egg_icc.training import train
from egg_icc.training.assembly import load_items, training_rounds
from egg_icc.training.run import read_log

RUNGS = (250, 750, 2250)
_TOO_CLOSE = 0.01
WITHIN_A_ROW = ("constraint", "self_play", "sharing", "metrics", "diagnose")
"""The settings in which the cells of one row may differ."""


def halve(
    row: Settings,
    configure: Callable[[Settings], Config],
    record: dict[str, Any],
    save: Callable[[], None],
    n_draws: int,
) -> None:
    """Fill `record` with the `draws` and the `winner`. Each draw has its `settings`, and the `rungs` it reached."""
    base = configure(row).resolved()
    choices = open_choices(base, row)
    every = [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]
    random.Random(base.name()).shuffle(every)
    draws = record["draws"]
    draws += [{"settings": settings, "rungs": []} for settings in every[len(draws) : n_draws]]
    batches, running = len(training_rounds(base, load_items(base), np.random.default_rng(0))), list(draws)
    for number, n_batches in enumerate(RUNGS):
        epochs = min(math.ceil(n_batches / batches), base.n_epochs)
        running = running[: max(round(len(running) / 3), 1)] if number else running
        for draw in running:
            if len(draw["rungs"]) == number:
                merits = {
                    c: _merit_after(configure(row | draw["settings"] | {"constraint": c}), epochs) for c in CONSTRAINTS
                }
                draw["rungs"].append({"epochs": epochs, "merits": merits, "merit": statistics.fmean(merits.values())})
                save()
        running.sort(key=lambda draw: -draw["rungs"][number]["merit"])
    close = [draw for draw in running if draw["rungs"][-1]["merit"] >= running[0]["rungs"][-1]["merit"] - _TOO_CLOSE]
    record["winner"] = min(close, key=lambda draw: draw["settings"].get("hidden", 0))["settings"]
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


def _merit_after(config: Config, epochs: int) -> float:
    try:
        with suppress(_Paused):
            train(config.changed(checkpoint_freq=epochs), [_Pause(epochs)])
    except Diverged:
        return 0.0
    validated = [row for row in read_log(config.folder()) if row["epoch"] <= epochs and "val_acc" in row]
    kept = max(validated, key=lambda row: row["val_acc"], default=None)
    return 0.0 if kept is None else merit(config, kept["val_acc"], kept["val_acc_swapped"])
