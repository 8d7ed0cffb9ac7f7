"""An agent that takes another's place in a game must learn, under any training loop."""

import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook

from egg_icc.errors import InputError


def storages(tensors: Iterable[Tensor]) -> set[int]:
    """Weights are known by their memory, because our own optimiser holds all of an agent's as one tensor."""
    return {weights.untyped_storage().data_ptr() for weights in tensors}


class Newcomers:
    """A game cannot see its optimiser. So after a replacement, this watches the steps of all optimisers."""

    def __init__(self) -> None:
        self._left: list[Tensor] = []
        self._came: list[nn.Module] = []
        self._stepped: set[int] = set()
        self._stop_watching: Any = None

    def replace(self, before: Sequence[nn.Module], after: Sequence[nn.Module]) -> None:
        """Note that a game which had the modules `before` now has those `after`."""
        old, new = (set(nn.ModuleList(modules).parameters()) for modules in (before, after))
        self._left = [*{*self._left, *old} - new]
        self._came = [one for one in after if one in self._came or (old and old.isdisjoint(one.parameters()))]
        if self._left and self._came and self._stop_watching is None:
            stepped = self._stepped

            def note_step(optimiser: Optimizer, *_: Any) -> None:
                stepped.update(storages(weights for group in optimiser.param_groups for weights in group["params"]))

            self._stop_watching = weakref.finalize(self, register_optimizer_step_post_hook(note_step).remove)

    def check(self) -> None:
        """Before a training batch: refuse to go on if the last step was for the one who left, and not the newcomer."""
        if not self._stepped:
            return
        learning = {one: storages(w for w in one.parameters() if w.requires_grad) for one in self._came}
        self._came = [one for one, weights in learning.items() if weights and not weights & self._stepped]
        is_forgotten = self._came and storages(self._left) & self._stepped
        self._stepped.clear()
        if is_forgotten:
            raise InputError(
                "the optimiser still has the agent that was replaced, and not the newcomer, which would never learn; "
                "give its parameters to optimizer.add_param_group, or freeze it with requires_grad_(False)"
            )
        if not self._came:
            self._stop_watching()
            self._left, self._stop_watching = [], None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Newcomers, ()
