"""Calling a user's module as EGG would."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

Aux = dict[str, Tensor] | None
"""EGG's `aux_input`."""


@functools.cache
def _n_inputs(forward: Callable[..., Any]) -> int:
    parameters = list(inspect.signature(forward).parameters.values())[1:]
    return sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters)


def call_like_egg(module: nn.Module, x: Tensor, *extras: Any) -> Tensor:
    """Call a module with as many of EGG's extra arguments as its `forward` takes."""
    return module(x, *extras[: max(_n_inputs(type(module).forward) - 1, 0)])
