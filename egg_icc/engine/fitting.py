"""Training any EGG game, alike on both engines."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import torch

from egg_icc.engine import builtin, stock
from egg_icc.engine.optimiser_check import require_optimiser
from egg_icc.errors import Diverged, InputError

_ONLY_THE_TRAINERS = ("checkpoint_dir", "load_from_checkpoint", "preemptable", "tensorboard")


def choose_engine(wanted: str) -> str:
    """Turn `auto`, `egg` or `builtin` into the engine that will run."""
    if wanted not in ("auto", "egg", "builtin"):
        raise InputError(f"engine must be one of auto, egg, builtin, not {wanted!r}")
    if wanted == "builtin":
        return wanted
    if stock.fault is not None:
        raise InputError(f"EGG is installed but cannot be imported ({stock.fault}); repair it, or use --engine builtin")
    if stock.core is None and wanted == "egg":
        raise InputError(f'--engine egg needs EGG, but {stock.absence()}; see "Install EGG" in docs/your-game.md')
    return "builtin" if stock.core is None else "egg"


def fit(
    game: torch.nn.Module,
    optimizer: Any,
    train_data: Iterable[Any],
    validation_data: Iterable[Any] | None = None,
    *,
    n_epochs: int,
    callbacks: Sequence[builtin.Callback] = (),
    engine: str = "auto",
    device: torch.device | str = "cpu",
    validation_freq: int = 1,
    update_freq: int | None = None,
    fp16: bool | None = None,
) -> None:
    """Train an EGG game. Batches are `(sender_input, labels, receiver_input, aux_input)`, the last two optional.

    - `update_freq` is the number of batches whose gradients make one step.
    - `fp16` trains in mixed precision: float16 on CUDA, as EGG does, and bfloat16 elsewhere.

    Left out, both follow the flags that `core.init` has read. A loss or a weight that is not finite is a `RunError`.
    """
    options = stock.users_options()
    if options is not None and options.distributed_context.is_distributed:
        raise InputError("fit trains in one process, but core.init has joined several; use egg.core.Trainer")
    unused = [f"--{name}" for name in _ONLY_THE_TRAINERS if getattr(options, name, None)]
    if unused:
        advice = "use egg.core.Trainer, or pass EGG's CheckpointSaver or TensorboardLogger as a callback"
        warnings.warn(f"fit does not act on {', '.join(unused)}; {advice}", stacklevel=2)
    settings: dict[str, Any] = {"engine": engine, "device": device, "validation_freq": validation_freq}
    settings["update_freq"] = getattr(options, "update_freq", 1) if update_freq is None else update_freq
    settings["fp16"] = getattr(options, "fp16", False) if fp16 is None else fp16
    fit_alone(game, optimizer, train_data, validation_data, n_epochs=n_epochs, callbacks=callbacks, **settings)


def fit_alone(
    game: torch.nn.Module,
    optimizer: Any,
    train_data: Iterable[Any],
    validation_data: Iterable[Any] | None = None,
    *,
    n_epochs: int,
    callbacks: Sequence[builtin.Callback],
    engine: str,
    device: torch.device | str = "cpu",
    validation_freq: int = 1,
    update_freq: int = 1,
    fp16: bool = False,
) -> None:
    """`fit` for our own games, which take nothing from EGG's global options."""
    if update_freq < 1:
        raise InputError(f"update_freq must be at least 1, not {update_freq}")
    make = stock.trainer if choose_engine(engine) == "egg" else builtin.Trainer
    device = torch.device(device)
    on_cuda = device.type == "cuda"
    every_callback = [_Guard(update_freq), *callbacks]
    options = validation_freq, update_freq, fp16 and on_cuda
    trainer = make(game, optimizer, train_data, validation_data, every_callback, device, *options)
    with _in_bfloat16(game, device) if fp16 and not on_cuda else nullcontext():
        trainer.train(n_epochs)


@contextmanager
def _in_bfloat16(game: torch.nn.Module, device: torch.device) -> Iterator[None]:
    """Around each training batch's forward pass. EGG's own `--fp16` does nothing without CUDA."""
    casting = ExitStack()

    def begin(*_: Any) -> None:
        casting.enter_context(torch.autocast(device.type, torch.bfloat16, enabled=game.training))

    with (
        game.register_forward_pre_hook(begin),
        game.register_forward_hook(lambda *_: casting.close(), always_call=True),
    ):
        yield


class _Guard(builtin.Callback):
    """Stops a training that has gone wrong without a sound, before any other callback can save it."""

    def __init__(self, update_freq: int) -> None:
        self.update_freq = update_freq
        self.n_batches = 0

    def on_train_begin(self, trainer_instance: Any) -> None:
        super().on_train_begin(trainer_instance)
        self.known = set(self.trainer.game.parameters())

    def on_batch_end(self, logs: Any, loss: Any, batch_id: int, is_training: bool = True) -> None:
        if is_training:
            self.n_batches = batch_id + 1

    def on_epoch_end(self, loss: float, logs: Any, epoch: int) -> None:
        if self.n_batches < self.update_freq:
            raise InputError(
                f"update_freq is {self.update_freq}, but an epoch has {self.n_batches} batches: nothing learns"
            )
        groups = getattr(self.trainer.optimizer, "param_groups", [{"params": self.trainer.game.parameters()}])
        trained = [tensor for group in groups for tensor in group["params"]]
        # The loss alone is not enough: the epoch's last step comes after it.
        if not (math.isfinite(loss) and all(tensor.detach().isfinite().all() for tensor in trained)):
            raise Diverged(f"the loss or the weights became NaN or infinite in epoch {epoch}")
        trainable = {name: weights for name, weights in self.trainer.game.named_parameters() if weights.requires_grad}
        newcomers = {name: weights for name, weights in trainable.items() if weights not in self.known}
        if newcomers:
            require_optimiser(newcomers, self.trainer.optimizer)
            self.known |= set(newcomers.values())
