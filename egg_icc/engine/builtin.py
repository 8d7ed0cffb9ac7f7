"""Stand-ins for EGG's `Trainer` and the classes around it, with the same fields, hooks and order of calls."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor

from egg_icc.errors import InputError


def _moved(value: Any, device: torch.device | str) -> Any:
    """As EGG's `move_to`, except that a tuple stays one."""
    if hasattr(value, "to"):
        return value.to(device)
    if isinstance(value, dict):
        return {key: _moved(inner, device) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return getattr(type(value), "_make", type(value))(_moved(inner, device) for inner in value)
    return value


def _joined(values: Sequence[Any], name: str) -> Any:
    if isinstance(values[0], dict):
        return {key: _joined([value[key] for value in values], name) for key in values[0]}
    try:
        return None if values[0] is None else torch.cat(list(values))
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"the {name} of an epoch's batches cannot be joined ({error}); leave it out with a LoggingStrategy"
        ) from error


@dataclass
class Interaction:
    """What happened in a batch of rounds. A field that was not logged is None."""

    sender_input: Tensor | None
    receiver_input: Tensor | None
    labels: Tensor | None
    aux_input: dict[str, Tensor] | None
    message: Tensor | None
    receiver_output: Tensor | None
    message_length: Tensor | None
    aux: dict[str, Tensor]

    def to(self, device: torch.device | str) -> "Interaction":
        """In place, as in EGG."""
        vars(self).update(_moved(vars(self), device))
        return self

    @staticmethod
    def from_iterable(interactions: Sequence["Interaction"]) -> "Interaction":
        return Interaction(
            *(_joined([getattr(one, f.name) for one in interactions], f.name) for f in fields(Interaction))
        )


@dataclass
class LoggingStrategy:
    """Which fields of an `Interaction` a game logs. An epoch holds them for all its rounds."""

    store_sender_input: bool = True
    store_receiver_input: bool = True
    store_labels: bool = True
    store_aux_input: bool = True
    store_message: bool = True
    store_receiver_output: bool = True
    store_message_length: bool = True

    def filtered_interaction(self, aux: dict[str, Tensor], **logged: Any) -> Interaction:
        return Interaction(
            aux=aux, **{name: x if getattr(self, f"store_{name}") else None for name, x in logged.items()}
        )

    @classmethod
    def minimal(cls) -> "LoggingStrategy":
        return cls(*[False] * 7)

    @classmethod
    def maximal(cls) -> "LoggingStrategy":
        return cls()


@dataclass(frozen=True)
class _OneProcess:
    is_distributed: bool = False
    is_leader: bool = True
    rank: int = 0
    local_rank: int = 0
    world_size: int = 1
    mode: str = "none"


class Callback:
    """Hooks into training. Epochs count from 1."""

    def on_train_begin(self, trainer_instance: Any) -> None:
        self.trainer = trainer_instance

    def on_epoch_begin(self, epoch: int) -> None: ...

    def on_batch_end(self, logs: Interaction, loss: Any, batch_id: int, is_training: bool = True) -> None: ...

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None: ...

    def on_validation_begin(self, epoch: int) -> None: ...

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None: ...

    def on_early_stopping(
        self,
        train_loss: float,
        train_logs: Interaction,
        epoch: int,
        test_loss: float | None = None,
        test_logs: Interaction | None = None,
    ) -> None: ...

    def on_train_end(self) -> None: ...


@dataclass
class Trainer:
    """The training loop. A callback may set `start_epoch` before it starts, and `should_stop` at any time."""

    game: torch.nn.Module
    optimizer: Any
    train_data: Iterable[Any]
    validation_data: Iterable[Any] | None
    callbacks: list[Callback]
    device: torch.device
    validation_freq: int = 1
    update_freq: int = 1
    fp16: bool = False
    """On CUDA, as in EGG."""
    start_epoch: int = 0
    should_stop: bool = False
    # EGG's savers and loggers read these two.
    optimizer_scheduler: None = None
    distributed_context: _OneProcess = _OneProcess()

    def train(self, n_epochs: int) -> None:
        self.game.to(self.device)
        self.scaler = torch.amp.GradScaler("cuda", enabled=self.fp16)
        self._call("on_train_begin", self)
        for epoch in range(self.start_epoch + 1, n_epochs + 1):
            self._call("on_epoch_begin", epoch)
            self.optimizer.zero_grad()
            trained = self._play(self.train_data, training=True)
            self._call("on_epoch_end", *trained, epoch)
            validated: tuple[Any, Any] = (None, None)
            if self.validation_data is not None and self.validation_freq > 0 and epoch % self.validation_freq == 0:
                self._call("on_validation_begin", epoch)
                validated = self.eval()
                self._call("on_validation_end", *validated, epoch)
            if self.should_stop:
                self._call("on_early_stopping", *trained, epoch, *validated)
                break
        self._call("on_train_end")

    def eval(self) -> tuple[float, Interaction]:
        return self._play(() if self.validation_data is None else self.validation_data, training=False)

    def _play(self, batches: Iterable[Any], training: bool) -> tuple[float, Interaction]:
        self.game.train(training)
        total: Any = 0.0
        interactions = []
        with torch.set_grad_enabled(training):
            for batch_id, batch in enumerate(batches):
                with torch.autocast("cuda") if training and self.fp16 else nullcontext():
                    loss, interaction = self.game(*(_moved(part, self.device) for part in batch))
                if training:
                    loss = loss if self.update_freq == 1 else loss / self.update_freq
                    self.scaler.scale(loss).backward()
                    if (batch_id + 1) % self.update_freq == 0:
                        self.scaler.step(self.optimizer)
                        self.scaler.update()
                        self.optimizer.zero_grad()
                total += loss.detach()
                interactions.append(interaction.to("cpu"))
                self._call("on_batch_end", interactions[-1], loss, batch_id, is_training=training)
        return (total / len(interactions)).item(), type(interactions[0]).from_iterable(interactions)

    def _call(self, hook: str, *arguments: Any, **keywords: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*arguments, **keywords)
