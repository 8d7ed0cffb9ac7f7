"""Calling a user's module as EGG would, on whatever an item is: a tensor, or a tuple or a dict of them."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents.stock_modules import is_stock

Aux = dict[str, Tensor] | None
"""EGG's `aux_input`."""

_LIBRARIES = ("torch", "torchvision", "transformers", "timm")
_ROW_BY_ROW = (nn.Sequential, nn.Linear, nn.ReLU, nn.LeakyReLU, nn.GELU, nn.Tanh, nn.Sigmoid)
_NOT_EGGS = re.compile(r"(\w+_)?(mask|offset|length)s?|weights?|hidden(_state)?|state|hx|h0|train(ing)?")


@functools.cache
def _eggs_arguments(forward: Callable[..., Any]) -> tuple[int, bool]:
    """How many of EGG's extra arguments go by position, and whether `aux_input` goes by name.

    An optional argument keeps its default if that is not None, or it is a library's, or it is a `mask` or the like.
    """
    is_a_librarys, count = getattr(forward, "__module__", "").partition(".")[0] in _LIBRARIES, 0
    parameters = list(inspect.signature(forward).parameters.values())[2:]
    for one in parameters:
        is_optional = one.default is not one.empty
        is_own = is_optional and (one.default is not None or is_a_librarys or _NOT_EGGS.fullmatch(one.name))
        if is_own or one.kind not in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD):
            break
        count += 1
    return count, any(one.name == "aux_input" for one in parameters[count:])


def call_like_egg(module: nn.Module, x: Any, *extras: Any) -> Tensor:
    """Call a module with those of EGG's extra arguments that its `forward` takes. The last is `aux_input`."""
    count, by_name = _eggs_arguments(type(module).forward)
    return module(x, *extras[:count], **{"aux_input": extras[-1]} if by_name else {})


def call_for_each_message(head: nn.Module, encoded: Tensor, *extras: Any) -> Tensor:
    """`[B, N, D]` -> `[B, N, ...]`. A head is written for one message a round, but plain layers take all at once."""
    if all(type(layer) in _ROW_BY_ROW and is_stock(layer, type(layer)) for layer in head.modules()):
        return head(encoded.transpose(0, 1)).transpose(0, 1)  # a listener's outputs lie in memory time-first
    return torch.stack([call_like_egg(head, one, *extras) for one in encoded.unbind(1)], 1)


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
