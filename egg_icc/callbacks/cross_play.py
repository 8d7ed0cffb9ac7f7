"""The figures of every speaker with every listener, while a game trains."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from egg_icc.engine import Callback
from egg_icc.errors import InputError
from egg_icc.play.self_play import SelfPlayGame

if TYPE_CHECKING:
    import pandas as pd


class CrossPlay(Callback):
    """After every `every` epochs and the last, prints `game.cross_play(batches)` as a line of JSON.

    Without `batches`, it plays the trainer's validation data. It adds nothing to the logs that other callbacks see.
    `table` has all its rows so far, each with its `epoch`.
    """

    def __init__(self, batches: Iterable[Any] | None = None, every: int = 1) -> None:
        if every < 1:
            raise InputError(f"every must be at least 1, not {every}")
        self.batches = batches
        self.every = every
        self._rows: list[dict[str, Any]] = []
        self._epoch = 0

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._rows)

    def on_train_begin(self, trainer_instance: Any) -> None:
        super().on_train_begin(trainer_instance)
        if not any(isinstance(module, SelfPlayGame) for module in self.trainer.game.modules()):
            raise InputError("CrossPlay needs a game from with_dual_roles, or a SelfPlayGame")
        if self.batches is None and self.trainer.validation_data is None:
            raise InputError("CrossPlay needs batches, since the trainer has no validation data")

    def on_epoch_end(self, loss: float, logs: Any, epoch: int) -> None:
        self._epoch = epoch
        if epoch % self.every == 0:
            self._measure()

    def on_train_end(self) -> None:
        if self._epoch % self.every:
            self._measure()

    def _measure(self) -> None:
        # In EGG's distributed mode, the trainer's game is a wrapper around ours.
        game = next(module for module in self.trainer.game.modules() if isinstance(module, SelfPlayGame))
        batches = self.trainer.validation_data if self.batches is None else self.batches
        figures: dict[str, float] = {}
        for row in game.cross_play(batches).to_dict("records"):
            self._rows.append({"epoch": self._epoch, **row})
            pairing = f"{row.pop('speaker')}to{row.pop('listener')}"
            figures |= {f"{name}_{pairing}": value for name, value in row.items()}
        print(json.dumps({**figures, "mode": "cross_play", "epoch": self._epoch}), flush=True)
