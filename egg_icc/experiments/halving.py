"""One search for a whole row of a table, so that its cells differ in nothing but their condition.

1. The conditions get the same draws, no two alike.
2. A run is judged at the epoch that early stopping would keep, or by its last five validations if it keeps its last
   weights. A draw's merit is the mean over the conditions.
3. All draws train for 250 batches, the best third of them up to 750, and the best third of those up to 2,250.
   That last round is played on three seeds.
4. Of the last, those within one point of the best are too close to tell apart, and the smallest `--hidden` wins.
"""

import itertools
import math
import operator
import random
import statistics
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from egg_icc.engine import Callback
from egg_icc.errors import Diverged
from egg_icc.experiments.plans import Settings, seed_settings
from egg_icc.experiments.tuning import Tuning, plan_of, validations
from egg_icc.runs.game import Game

RUNGS = (250, 750, 2250)
LAST_ROUND_SEEDS = 3
_TOO_CLOSE = 0.01
_LAST_VALIDATIONS = 5


def halve(tuning: Tuning, record: dict[str, Any], save: Callable[[], None], n_draws: int) -> None:
    """Fill `record` with the `draws` and the `winner`. Each draw has its `settings`, and the `rungs` it reached."""
    base: Any = tuning.base
    every = [dict(zip(tuning.choices, values, strict=True)) for values in itertools.product(*tuning.choices.values())]
    random.Random(base.folder().name).shuffle(every)
    draws = record["draws"]
    draws += [{"settings": settings, "rungs": []} for settings in every[len(draws) : n_draws]]
    batches_an_epoch = operator.length_hint(tuning.game.set_up(base).train_data, 1)

    running = list(draws)
    for number, n_batches in enumerate(RUNGS):
        epochs = min(math.ceil(n_batches / batches_an_epoch), base.n_epochs)
        n_seeds = LAST_ROUND_SEEDS if number == len(RUNGS) - 1 else 1
        if number:
            running = running[: max(round(len(running) / 3), 1)]
        for draw in running:
            if len(draw["rungs"]) == number:
                draw["rungs"].append(_rung(tuning, draw["settings"], epochs, n_seeds))
                save()
        running.sort(key=lambda draw: -draw["rungs"][number]["merit"])

    best = running[0]["rungs"][-1]["merit"]
    close = [draw for draw in running if draw["rungs"][-1]["merit"] >= best - _TOO_CLOSE]
    record["winner"] = min(close, key=lambda draw: draw["settings"].get(plan_of(tuning.game).width, 0))["settings"]
    save()


def _rung(tuning: Tuning, drawn: Settings, epochs: int, n_seeds: int) -> dict[str, Any]:
    seeds = [seed_settings(tuning.base.random_seed + number, tuning.own_splits) for number in range(n_seeds)]
    by_seed = {
        name: [_merit_after(tuning.game, tuning.config_of(condition, drawn | seed), epochs) for seed in seeds]
        for name, condition in tuning.conditions.items()
    }
    merits = {name: statistics.fmean(found) for name, found in by_seed.items()}
    return {"epochs": epochs, "by_seed": by_seed, "merits": merits, "merit": statistics.fmean(merits.values())}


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
