"""Early stopping."""

import copy
import math
from typing import Any

from egg_icc.engine import Callback, Interaction
from egg_icc.errors import InputError


def watched_value(field: str | None, loss: float, logs: Interaction) -> float:
    """The mean of `aux[field]`, or for None the negative loss, so that higher is better."""
    if field is not None and field not in (logs.aux or {}):
        raise InputError(f"aux[{field!r}] is watched, but the game logs only {sorted(logs.aux or {})}")
    return -float(loss) if field is None else logs.aux[field].float().mean().item()


class Patience(Callback):
    """Stop after `patience` epochs without a higher validation `aux[field]`, and restore the best weights.

    With `field=None`, it waits for a lower loss. With `restore=False`, the last weights stay.
    """

    def __init__(self, patience: int = 100, field: str | None = "acc", restore: bool = True) -> None:
        if patience < 1:
            raise InputError(f"patience must be at least 1, not {patience}")
        self.patience = patience
        self.field = field
        self.restore = restore
        self.best = -math.inf
        self.best_epoch = 0
        self.best_weights: dict[str, Any] | None = None

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        value = watched_value(self.field, loss, logs)
        if value > self.best:
            self.best = value
            self.best_epoch = epoch
            if self.restore:
                self.best_weights = copy.deepcopy(self.trainer.game.state_dict())  # this keeps tied weights tied
        elif epoch - self.best_epoch >= self.patience:
            self.trainer.should_stop = True

    def on_train_end(self) -> None:
        if self.best_weights is not None:
            self.trainer.game.load_state_dict(self.best_weights)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "best_epoch": self.best_epoch, "best_weights": self.best_weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best = state["best"]
        self.best_epoch = state["best_epoch"]
        self.best_weights = state["best_weights"]
