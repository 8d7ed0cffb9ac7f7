"""Calling a user's module as EGG would, on whatever an item is: a tensor, or a tuple or a dict of them."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch import Tensor, nn

Aux = dict[str, Tensor] | None
"""EGG's `aux_input`."""

_LIBRARIES = ("torch", "torchvision", "transformers", "timm")
_NOT_EGGS = re.compile(r"(\w+_)?(mask|offset|length)s?|weights?|hidden(_state)?|state|hx|h0|train(ing)?")


@functools.cache
def _n_extras(forward: Callable[..., Any]) -> int:
    """The optional arguments of a library's module are not meant for EGG's, and nor is a `mask` or the like."""
    is_a_librarys, count = getattr(forward, "__module__", "").partition(".")[0] in _LIBRARIES, 0
    for one in list(inspect.signature(forward).parameters.values())[2:]:
        by_position = one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)
        if not by_position or (one.default is not one.empty and (is_a_librarys or _NOT_EGGS.fullmatch(one.name))):
            break
        count += 1
    return count


def call_like_egg(module: nn.Module, x: Any, *extras: Any) -> Tensor:
    """Call a module with as many of EGG's extra arguments as its `forward` takes."""
    return module(x, *extras[: _n_extras(type(module).forward)])


def tensors_in(x: Any) -> Iterator[Tensor]:
    if isinstance(x, Tensor):
        yield x
    elif isinstance(x, Mapping | list | tuple):
        for part in x.values() if isinstance(x, Mapping) else x:
            yield from tensors_in(part)


def map_tensors(change: Callable[[Tensor], Tensor], x: Any) -> Any:
    if isinstance(x, Tensor):
        return change(x)
    if isinstance(x, Mapping):
        return {key: map_tensors(change, part) for key, part in x.items()}
    if isinstance(x, list | tuple):
        return getattr(type(x), "_make", type(x))(map_tensors(change, part) for part in x)
    return x


def for_each_candidate(aux_input: Aux, batch: int, context_size: int) -> Aux:
    """An encoder sees a batch's contexts end to end, so what belongs to a round is repeated for its candidates."""
    return map_tensors(lambda x: x.repeat_interleave(context_size, 0) if x.shape[:1] == (batch,) else x, aux_input)
