"""The check that every parameter which should learn has an optimiser."""

import functools
import gc
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_pre_hook

from egg_icc.errors import InputError

_NAMES_SHOWN = 4


def storages(tensors: Iterable[Tensor]) -> set[int]:
    """Weights are known by their memory, because our own optimiser holds all of an agent's as one tensor."""
    return {weights.untyped_storage().data_ptr() for weights in tensors}


def _held_by(optimiser: Any) -> set[int]:
    return storages(weights for group in optimiser.param_groups for weights in group["params"])


def _outside(parameters: Mapping[str, Tensor], held: set[int]) -> dict[str, Tensor]:
    return {name: weights for name, weights in parameters.items() if not storages([weights]) <= held}


def require_optimiser(parameters: Mapping[str, Tensor], optimiser: Any) -> None:
    """Raise an error that names those of the parameters which neither this optimiser nor any other holds."""
    lacking = _outside(parameters, _held_by(optimiser))
    if not lacking:
        return
    # A training loop may have a second optimiser, whose turn has not come yet.
    for other in gc.get_objects():
        if issubclass(type(other), Optimizer) and hasattr(other, "param_groups"):
            lacking = _outside(lacking, _held_by(other))
    if lacking:
        modules = list(dict.fromkeys(name.rpartition(".")[0] or name for name in lacking))
        more = f" and {len(modules) - _NAMES_SHOWN} more modules" if len(modules) > _NAMES_SHOWN else ""
        raise InputError(
            f"no optimiser holds {', '.join(modules[:_NAMES_SHOWN])}{more}, which would never learn. Build it from "
            "game.parameters(), or from game.sender.parameters() and game.receiver.parameters(); give a newcomer to "
            "optimizer.add_param_group; or freeze a module with requires_grad_(False)"
        )


class OptimiserWatch:
    """Makes that check under any training loop, for each parameter at the first step for which it has a gradient."""

    def __init__(self) -> None:
        self._is_due = True
        self._unchecked: dict[str, Tensor] = {}
        self._parameters: set[Tensor] = set()
        self._earlier_parameters: set[Tensor] = set()

    def agents_changed(self, game: nn.Module) -> None:
        self._is_due = True
        self._earlier_parameters = self._parameters
        self._parameters = set(game.parameters())

    def before_training(self, game: nn.Module) -> None:
        if self._is_due:
            self._is_due = False
            self._parameters = set(game.parameters())
            self._unchecked = dict(game.named_parameters())
            _watches().add(self)

    def before_step(self, optimiser: Optimizer) -> None:
        played = {name: x for name, x in self._unchecked.items() if x.requires_grad and x.grad is not None}
        if not played:
            return
        is_for_this_game = _held_by(optimiser) & storages(self._parameters | self._earlier_parameters)
        if is_for_this_game:
            require_optimiser(played, optimiser)
            self._unchecked = {name: weights for name, weights in self._unchecked.items() if name not in played}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return OptimiserWatch, ()


@functools.cache
def _watches() -> "weakref.WeakSet[OptimiserWatch]":
    """A game cannot see its optimiser, so one hook tells the games that are training of every optimiser's steps."""
    watches: weakref.WeakSet[OptimiserWatch] = weakref.WeakSet()

    def tell_watches(optimiser: Optimizer, *_: Any) -> None:
        for watch in list(watches):
            watch.before_step(optimiser)

    register_optimizer_step_pre_hook(tell_watches)
    return watches
