"""What a run shows and logs while it trains."""

import os
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egg_icc.engine import Callback, Interaction
from egg_icc.errors import RunError, import_extra
from egg_icc.store.files import read_json, write_json


def means(loss: float, logs: Interaction) -> dict[str, float]:
    return {"loss": float(loss), **{name: values.float().mean().item() for name, values in (logs.aux or {}).items()}}


def history_of(trainer: Any) -> "History | None":
    """The run's log, if the trainer keeps one."""
    return next((callback for callback in getattr(trainer, "callbacks", ()) if isinstance(callback, History)), None)


def add_to_log(trainer: Any, values: dict[str, float]) -> None:
    """Put figures into this epoch's row of the run's log, if the trainer keeps one."""
    if history := history_of(trainer):
        history.note(values)


class History(Callback):
    """One row an epoch: `epoch`, `lr`, and the loss and each `aux` mean as `train_...` and `val_...`."""

    def __init__(self, n_epochs: int = 0, validation_freq: int = 1) -> None:
        self.n_epochs = n_epochs
        self.validation_freq = validation_freq
        self.rows: list[dict[str, float]] = []

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.rows.append({"epoch": epoch, "lr": self.trainer.optimizer.param_groups[0]["lr"]})
        self.note({f"train_{name}": value for name, value in means(loss, logs).items()})

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.note({f"val_{name}": value for name, value in means(loss, logs).items()})

    def is_first_or_last(self, epoch: int, validating: bool) -> bool:
        step = self.validation_freq if validating else 1
        return epoch <= step or epoch + step > self.n_epochs

    def note(self, values: dict[str, float]) -> None:
        self.rows[-1].update(values)

    def state_dict(self) -> list[dict[str, float]]:
        return self.rows

    def load_state_dict(self, state: list[dict[str, float]]) -> None:
        self.rows = list(state)


class Progress(Callback):
    """A progress bar on stderr, with what `describe` says of the latest validation's `means`."""

    def __init__(self, n_epochs: int, quiet: bool, describe: Callable[[dict[str, float]], str] = str) -> None:
        self.n_epochs = n_epochs
        self.quiet = quiet
        self.describe = describe
        self.bar: Any = None
        self.epochs_done = 0
        self.has_validated = False

    def on_epoch_begin(self, epoch: int) -> None:
        self.epochs_done = epoch - 1

    def on_batch_end(self, logs: Interaction, loss: Any, batch_id: int, is_training: bool = True) -> None:
        """The first batch of training, and that of validation, may compile kernels, so neither is timed."""
        if self.bar is None:
            self.bar = tqdm(
                total=self.n_epochs, initial=self.epochs_done, unit="epoch", mininterval=1.0, disable=self.quiet
            )
        if not is_training and not self.has_validated:
            self.has_validated = True
            self.bar.unpause()

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.bar.update()

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.bar.set_postfix_str(f"val {self.describe(means(loss, logs))}", refresh=False)

    def close(self) -> None:
        """End the bar's line, so that a message after it starts on its own."""
        if self.bar is not None:
            self.bar.close()


class Tensorboard(Callback):
    """Writes the tags of EGG's `TensorboardLogger`, on either engine."""

    def __init__(self, folder: Path) -> None:
        import_extra("tensorboard", "tensorboard")
        self.folder = folder
        self.writer: Any = None

    def on_epoch_begin(self, epoch: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        if self.writer is None:
            # A killed run may have logged epochs after its last checkpoint, and they are about to be logged again.
            self.writer = SummaryWriter(str(self.folder), purge_step=epoch)

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self._write("train", loss, logs, epoch)

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self._write("test", loss, logs, epoch)

    def on_train_end(self) -> None:
        if self.writer is not None:
            self.writer.close()

    def _write(self, mode: str, loss: float, logs: Interaction, epoch: int) -> None:
        for name, value in means(loss, logs).items():
            self.writer.add_scalar(f"{mode}/{name}", value, epoch)


class Wandb(Callback):
    """Logs the keys of EGG's `WandbLogger`, and each `aux` mean, on either engine. A resumed run keeps its id."""

    def __init__(self, folder: Path, project: str | None, settings: dict[str, Any]) -> None:
        self.wandb = import_extra("wandb", "wandb")
        self.folder = folder
        self.settings = settings
        self.project = project or os.environ.get("WANDB_PROJECT") or "egg_icc"
        self.run: Any = None

    def on_train_begin(self, trainer_instance: Any) -> None:
        path = self.folder / "wandb.json"
        if not path.exists():
            write_json(path, {"id": uuid.uuid4().hex[:12]})
        place = {"project": self.project, "name": self.folder.resolve().name, "dir": str(self.folder)}
        try:
            self.run = self.wandb.init(**place, id=read_json(path).get("id"), resume="allow", config=self.settings)
        except self.wandb.Error as error:
            raise RunError(
                f"Weights & Biases did not start: {error}. Log in or set WANDB_MODE=offline, and add --resume"
            ) from error

    def on_batch_end(self, logs: Interaction, loss: Any, batch_id: int, is_training: bool = True) -> None:
        if is_training:
            self.run.log({"batch_loss": loss.item()})

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self._log("train", loss, logs, epoch)

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self._log("validation", loss, logs, epoch)

    def close(self) -> None:
        if self.run is not None:
            self.run.finish(exit_code=int(sys.exc_info()[0] is not None))

    def _log(self, mode: str, loss: float, logs: Interaction, epoch: int) -> None:
        self.run.log({f"{mode}_{name}": value for name, value in means(loss, logs).items()} | {"epoch": epoch})
