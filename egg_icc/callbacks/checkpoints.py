"""Saving and resuming a run exactly."""

import signal
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from egg_icc.engine import Callback, Interaction
from egg_icc.errors import Interrupted

_SECONDS_BETWEEN_SAVES = 20.0


class Stateful(Protocol):
    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


class Checkpoints(Callback):
    """Saves the state of `parts` between epochs, when every other callback has had its turn.

    It goes first in the list of callbacks, so that it sees the latest weights before the best ones are restored.
    """

    def __init__(
        self,
        parts: Mapping[str, Stateful],
        write: Callable[[dict[str, Any]], None],
        frequency: int,
    ) -> None:
        self.parts = parts
        self.write = write
        self.frequency = frequency
        self.epoch = self.saved_epoch = 0
        self.earlier_seconds = 0.0
        self.done = False
        self.stop_requested = False
        self.started = self.saved_at = time.monotonic()

    @property
    def seconds(self) -> float:
        """Time spent training, over all resumes."""
        return self.earlier_seconds + time.monotonic() - self.started

    def restore(self, stored: Mapping[str, Any]) -> None:
        for name, part in self.parts.items():
            part.load_state_dict(stored[name])
        self.epoch = self.saved_epoch = stored["epoch"]
        self.earlier_seconds = stored["seconds"]
        self.done = stored["done"]

    def request_stop(self, number: int, _frame: Any) -> None:
        """A signal handler: finish the epoch and save. A second Ctrl-C stops at once.

        A second SIGTERM does not, since a sweep's worker may get one from the system and one from its parent.
        """
        if self.stop_requested and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.stop_requested = True

    def on_train_begin(self, trainer_instance: Any) -> None:
        super().on_train_begin(trainer_instance)
        self.started = self.saved_at = time.monotonic()
        self.trainer.start_epoch = sys.maxsize if self.done else self.epoch

    def on_epoch_begin(self, epoch: int) -> None:
        if self.frequency:
            due = self.epoch % self.frequency == 0
        else:
            due = time.monotonic() - self.saved_at > _SECONDS_BETWEEN_SAVES
        if (due or self.stop_requested) and self.epoch > self.saved_epoch:
            self.save()
        if self.stop_requested:
            raise Interrupted(f"stopped and saved after epoch {self.epoch}; to go on, run it again with --resume")

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.epoch = epoch

    def on_train_end(self) -> None:
        self.save(done=True)

    def save(self, done: bool = False) -> None:
        states = {name: part.state_dict() for name, part in self.parts.items()}
        self.write({"epoch": self.epoch, "done": done, "seconds": self.seconds, **states})
        self.saved_epoch = self.epoch
        self.saved_at = time.monotonic()
