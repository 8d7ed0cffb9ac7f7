"""What a run shows and logs while it trains."""

from pathlib import Path
from typing import Any

from tqdm import tqdm

from egg_icc.engine import Callback, Interaction
from egg_icc.errors import import_extra


def _means(loss: float, logs: Interaction) -> dict[str, float]:
    return {"loss": loss, **{name: values.float().mean().item() for name, values in logs.aux.items()}}


class History(Callback):
    """One row an epoch: `epoch`, `lr`, and the loss and each `aux` mean as `train_...` and `val_...`."""

    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.rows.append({"epoch": epoch, "lr": self.trainer.optimizer.param_groups[0]["lr"]})
        self.note({f"train_{name}": value for name, value in _means(loss, logs).items()})

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.note({f"val_{name}": value for name, value in _means(loss, logs).items()})

    def note(self, values: dict[str, float]) -> None:
        self.rows[-1].update(values)

    def state_dict(self) -> list[dict[str, float]]:
        return self.rows

    def load_state_dict(self, state: list[dict[str, float]]) -> None:
        self.rows = list(state)


class Progress(Callback):
    """A progress bar on stderr."""

    def __init__(self, n_epochs: int, quiet: bool) -> None:
        self.n_epochs, self.quiet = n_epochs, quiet
        self.bar: Any = None

    def on_epoch_begin(self, epoch: int) -> None:
        if self.bar is None:
            self.bar = tqdm(total=self.n_epochs, initial=epoch - 1, unit="epoch", mininterval=1.0, disable=self.quiet)

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self.bar.update()

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        means = _means(loss, logs)
        self.bar.set_postfix_str(f"val trained {means['acc']:.0%}, swapped {means['acc_swapped']:.0%}", refresh=False)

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
        for name, value in _means(loss, logs).items():
            self.writer.add_scalar(f"{mode}/{name}", value, epoch)
