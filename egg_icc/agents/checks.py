"""An agent's checks on what it is given. Each error names what was expected."""

import numbers
import pkgutil
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from egg_icc.agents.calling import tensors_in
from egg_icc.agents.channel import Message
from egg_icc.agents.network import Architecture, Network
from egg_icc.architectures import ARCHITECTURES
from egg_icc.errors import InputError

_CHOICES = {
    "sharing": ("none", "embeddings", "all"),
    "channel": ("gumbel", "reinforce"),
    "attention_init": ("identity", "random"),
    "kernels": ("auto", "off"),
}
_SMALLEST = {"vocab_size": 2, "max_len": 1, "hidden": 2, "n_heads": 1, "n_layers": 1}


def check_settings(given: Mapping[str, Any]) -> None:
    for name, choices in _CHOICES.items():
        if given[name] not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {given[name]!r}")
    sizes = dict(_SMALLEST)
    if given["item_encoder"] is None:
        sizes["n_features"] = 1
    if given["embed_dim"] is not None:
        sizes["embed_dim"] = 1
    for name, smallest in sizes.items():
        if not isinstance(given[name], numbers.Integral) or given[name] < smallest:
            raise InputError(f"{name} must be a whole number of at least {smallest}, not {given[name]!r}")
    if given["channel"] == "reinforce" and given["straight_through"] is False:
        raise InputError('straight_through=False relaxes the symbols of channel="gumbel"; REINFORCE always samples')
    for name in ("dropout", "input_dropout"):
        if not 0 <= given[name] < 1:
            raise InputError(f"{name} must be at least 0 and below 1, not {given[name]}")
    for name in ("temperature", "item_scale", "logit_scale", "score_scale", "position_scale"):
        if given[name] is not None and not given[name] > 0:
            raise InputError(f"{name} must be above 0, not {given[name]}")


def checked_attributes(attributes: Any, n_features: int | None) -> list[int]:
    given = attributes.values() if isinstance(attributes, Mapping) else attributes
    widths = list(given) if isinstance(given, Iterable) else []
    if not all(isinstance(width, numbers.Integral) and int(width) > 0 for width in widths) or sum(widths) != n_features:
        raise InputError(
            f"a slot agent needs attributes: each attribute's number of features, {n_features} in all, as in "
            f"[50] * 10 for SHAPES; but got {reprlib.repr(attributes)}"
        )
    return [*map(int, widths)]


def architecture_class(arch: Any) -> type[Architecture]:
    if isinstance(arch, str) and arch in ARCHITECTURES:
        return pkgutil.resolve_name(ARCHITECTURES[arch])
    if isinstance(arch, type) and issubclass(arch, Network):
        return arch
    raise InputError(f"arch must be one of {', '.join(ARCHITECTURES)}, or a subclass of egg_icc.Network, not {arch!r}")


def _described(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"{str(value.dtype).removeprefix('torch.')} {list(value.shape)}"
    return type(value).__name__


def check_temperature(temperature: Any) -> None:
    """Like symbols, it is checked only in main memory, since a look at a GPU's would wait for all its work."""
    if getattr(temperature, "is_cpu", True) and not temperature > 0:
        raise InputError(f"the temperature must be above 0, but is {temperature}; give its annealing a minimum")


def checked_items(items: Any, n_features: int | None, like: Tensor, input_dropout: float) -> Any:
    """`n_features` is None where the user's own encoder decides what an item looks like."""
    if n_features is None:
        if input_dropout and not (isinstance(items, Tensor) and items.is_floating_point()):
            raise InputError("input_dropout hides features of a float tensor; for other items, put it in the encoder")
        return items
    if not isinstance(items, Tensor) or items.dim() != 2 or items.shape[1] != n_features:
        raise InputError(f"expected items as a tensor [batch, {n_features}], but got {_described(items)}")
    return items.to(like.dtype)


def checked_candidates(candidates: Any, batch: int, n_features: int | None, like: Tensor) -> Any:
    parts = list(tensors_in(candidates))
    fits = parts and all(part.dim() >= 2 and part.shape[:2] == (batch, parts[0].shape[1]) for part in parts)
    if not fits or (n_features is not None and getattr(candidates, "shape", ())[2:] != (n_features,)):
        raise InputError(
            f"expected candidates as a tensor [{batch}, context, {n_features or '...'}], but got "
            f"{_described(candidates)}" + ("; a game without candidates needs a head" if candidates is None else "")
        )
    return candidates if n_features is None else candidates.to(like.dtype)


def check_message(message: Any, vocab_size: int, max_len: int) -> None:
    if not isinstance(message, Message):
        check_symbols(message, vocab_size, max_len, one_hot_too=True)
        return
    check_symbols(message.symbols, vocab_size, max_len, one_hot_too=True)
    if message.one_hot is not None:
        check_symbols(message.one_hot, vocab_size, max_len, len(message.symbols), one_hot_too=True)
        if message.one_hot.shape[:2] != message.symbols.shape:
            raise InputError("a message's symbols and one_hot differ in length; change both, or set one_hot=None")


def check_symbols(
    message: Any, vocab_size: int, max_len: int, batch: int | None = None, one_hot_too: bool = False
) -> None:
    is_tensor = isinstance(message, Tensor)
    symbols = is_tensor and message.dim() == 2 and message.dtype in (torch.long, torch.int)
    one_hot = is_tensor and one_hot_too and message.dim() == 3 and message.is_floating_point()
    if not (symbols or one_hot) or not 1 <= message.shape[1] <= max_len or batch not in (None, len(message)):
        shape = f"{batch or 'batch'}, 1 to {max_len}"
        expected = f"long [{shape}]" + (f" or float [{shape}, {vocab_size}]" if one_hot_too else "")
        raise InputError(f"expected a message as {expected}, but got {_described(message)}")
    if one_hot and message.shape[2] != vocab_size:
        raise InputError(f"expected a vocabulary of {vocab_size} symbols, but the message has {message.shape[2]}")
    if symbols and message.numel() and message.is_cpu:  # a look at another device would wait for it
        lowest, highest = (int(end) for end in message.aminmax())
        if lowest < 0 or highest >= vocab_size:
            stray = lowest if lowest < 0 else highest
            raise InputError(f"expected a vocabulary of {vocab_size} symbols, from 0, but the message has {stray}")


def differing_settings(own: Mapping[str, Tensor], given: Mapping[str, Any]) -> list[str]:
    """Which of an agent's settings keep these weights from being its own. `own` is its `state_dict(keep_vars=True)`."""
    sizes = {
        "speaking_embeddings.symbols": (
            "vocab_size",
            "embed_dim" if "speaking_embeddings.widening" in own else "hidden",
        ),
        "encoder.positions": ("max_len", "", "hidden"),
    }
    found = {
        name: f"{name} is {ours} here, but {theirs} in the checkpoint"
        for key, names in sizes.items()
        if key in own and isinstance(given.get(key), Tensor)
        for name, ours, theirs in zip(names, own[key].shape, given[key].shape, strict=False)
        if name and ours != theirs
    }
    first_name: dict[int, str] = {}
    for key in (key for key in own if isinstance(given.get(key), Tensor) and not given[key].is_meta):
        tied = given[first_name.setdefault(id(own[key]), key)]
        if tied.shape != given[key].shape or not torch.equal(tied.nan_to_num(), given[key].nan_to_num()):
            found["sharing"] = "sharing ties weights here that differ in the checkpoint, so one role's would be lost"
    return list(found.values())
