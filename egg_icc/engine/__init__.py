"""The one seam to EGG: its `Trainer`, `Interaction` and `Callback`, or small stand-ins with the same protocol."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from egg_icc.engine import builtin, stock
from egg_icc.errors import InputError

if TYPE_CHECKING or stock.core is None:
    from egg_icc.engine.builtin import Callback, Interaction
else:
    Callback, Interaction = stock.core.Callback, stock.core.Interaction

__all__ = ["Callback", "Interaction", "fit"]


def choose_engine(wanted: str) -> str:
    """Turn `auto`, `egg` or `builtin` into the engine that will run."""
    if wanted == "builtin":
        return wanted
    if stock.fault is not None:
        raise InputError(f"EGG is installed but cannot be imported ({stock.fault}); repair it, or use --engine builtin")
    if stock.core is None and wanted == "egg":
        raise InputError(f'--engine egg needs EGG, but {stock.absence()}; install it: pip install ".[egg]"')
    return "builtin" if stock.core is None else "egg"


def fit(
    game: torch.nn.Module,
    optimizer: Any,
    train_data: Iterable[Any],
    validation_data: Iterable[Any] | None = None,
    *,
    n_epochs: int,
    callbacks: Sequence[Callback] = (),
    engine: str = "auto",
    device: torch.device | str = "cpu",
    validation_freq: int = 1,
) -> None:
    """Train an EGG game. Batches are `(sender_input, labels, receiver_input, aux_input)`, the last two optional."""
    make = stock.trainer if choose_engine(engine) == "egg" else builtin.Trainer
    trainer = make(game, optimizer, train_data, validation_data, list(callbacks), torch.device(device), validation_freq)
    trainer.train(n_epochs)
