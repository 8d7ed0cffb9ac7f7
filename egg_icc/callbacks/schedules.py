"""Learning rate and temperature over time. EGG steps a scheduler once an epoch and without a metric, so we do it."""

import math
from typing import Any

from egg_icc.callbacks.patience import watched_value
from egg_icc.engine import Callback, Interaction

# Appendix A.4.
_LOWEST_LR = 1e-5
_RISE = 500
_FALL = 10_000
_PLATEAU_EPOCHS = 25
_PLATEAU_FACTOR = 0.1

_WARM_UP_SHARE = 0.03
LR_FACTOR = "lr_factor"
"""The key under which an optimiser's group may have its rate as a multiple of the schedule's."""


class LearningRate(Callback):
    """`none`, the paper's `plateau` and `cyclic`, or a `cosine` fall over `n_steps` after a short warm-up."""

    def __init__(self, schedule: str, lr: float, n_steps: int, watched: str | None) -> None:
        self.schedule = schedule
        self.peak = lr
        self.n_steps = n_steps
        self.watched = watched
        self.step = 0
        self.cuts = 0
        self.best = -math.inf
        self.since = 0

    @property
    def lr(self) -> float:
        if self.schedule == "cyclic":
            height = min(self.step / _RISE, max(1 - (self.step - _RISE) / _FALL, 0.0))
            lowest = min(_LOWEST_LR, self.peak)
            return lowest + (self.peak - lowest) * height
        if self.schedule == "cosine":
            warmth = min((self.step + 1) / (_WARM_UP_SHARE * self.n_steps), 1.0)
            return self.peak * warmth * (1 + math.cos(math.pi * self.step / self.n_steps)) / 2
        return self.peak * _PLATEAU_FACTOR**self.cuts

    def on_epoch_begin(self, epoch: int) -> None:
        self._apply()

    def on_batch_end(self, logs: Interaction, loss: Any, batch_id: int, is_training: bool = True) -> None:
        self.step += is_training
        self._apply()

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        value = watched_value(self.watched, loss, logs)
        if value > self.best:
            self.best = value
            self.since = epoch
        elif self.schedule == "plateau" and epoch - self.since > _PLATEAU_EPOCHS:
            self.cuts = self.cuts + 1
            self.since = epoch

    def _apply(self) -> None:
        for group in self.trainer.optimizer.param_groups:
            group["lr"] = self.lr * group.get(LR_FACTOR, 1.0)

    def state_dict(self) -> dict[str, Any]:
        return {"step": self.step, "cuts": self.cuts, "best": self.best, "since": self.since}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.cuts = state["cuts"]
        self.best = state["best"]
        self.since = state["since"]


class Annealing(Callback):
    """Sets `game.temperature` from the epoch alone, so that a resumed run follows the same schedule."""

    def __init__(self, start: float, decay: float, minimum: float) -> None:
        self.start = start
        self.decay = decay
        self.minimum = min(minimum, start)

    def on_epoch_begin(self, epoch: int) -> None:
        self.trainer.game.temperature = max(self.start * self.decay ** (epoch - 1), self.minimum)


class Exploration(Callback):
    """Sets `game.entropy_bonus` from the epoch alone: `lasting`, plus `fading` that falls to 0 along a parabola."""

    def __init__(self, lasting: float, fading: float, n_epochs: int) -> None:
        self.lasting = lasting
        self.fading = fading
        self.n_epochs = n_epochs

    def on_epoch_begin(self, epoch: int) -> None:
        self.trainer.game.entropy_bonus = self.lasting + self.fading * (1 - ((epoch - 1) / self.n_epochs) ** 2)
