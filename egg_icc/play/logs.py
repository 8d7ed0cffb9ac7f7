"""What our games put into an `Interaction`."""

import warnings
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from egg_icc.engine import Interaction, LoggingStrategy
from egg_icc.errors import InputError

_FIELDS = ("sender_input", "receiver_input", "labels", "message", "receiver_output", "message_length")


def logged(strategy: LoggingStrategy | None, aux: dict[str, Any], aux_input: Any, **fields: Any) -> Interaction:
    """What the strategy keeps, by default everything. EGG can join only tensors, so any other value is left out."""
    kept: dict[str, Any] = dict.fromkeys(_FIELDS)
    for name in _FIELDS:
        if _stores(strategy, name) and _can_be_joined(fields[name]):
            kept[name] = _detached(fields[name])
    # An `aux_input` of None would break `+` and `dump_interactions`.
    given = aux_input if isinstance(aux_input, dict) and _stores(strategy, "aux_input") else {}
    kept["aux_input"] = {name: _detached(value) for name, value in given.items() if _can_be_joined(value)}
    return Interaction(aux=aux, **kept)


def as_logged(value: Any, device: torch.device) -> Tensor:
    """A value of `aux` as EGG can join and average it: a detached float tensor with at least one dimension."""
    if not isinstance(value, Tensor):
        value = torch.as_tensor(value, device=device)
    return torch.atleast_1d(_detached(value).float())


def training_default(sender_input: Any) -> LoggingStrategy | None:
    """Everything, except inputs that are pictures `[B, C, H, W]`: an epoch of those would fill the memory."""
    if isinstance(sender_input, Tensor) and sender_input.dim() >= 4:
        return LoggingStrategy(store_sender_input=False, store_receiver_input=False)
    return None


class TrainingLog:
    """Keeps an epoch's logs fit to be joined. A field that changes its shape between batches is left out of all."""

    def __init__(self) -> None:
        self._earlier: WeakValueDictionary[int, Interaction] = WeakValueDictionary()
        self._shapes: dict[str, Any] = {}
        self._left_out: set[str] = set()

    def add(self, interaction: Interaction) -> Interaction:
        shapes = {name: _row_shape(value) for name, value in fields_of(interaction).items()}
        changed = {name for name in shapes if self._earlier and shapes[name] != self._shapes[name]}
        newly_uneven = changed - self._left_out
        self._shapes = shapes
        self._earlier[id(interaction)] = interaction
        self._left_out |= newly_uneven

        if newly_uneven:
            warnings.warn(
                f"batches differ in {', '.join(sorted(newly_uneven))}, so training's logs leave that out; "
                "pad the batches alike, or give a train_logging_strategy",
                stacklevel=2,
            )
        for logs in self._earlier.values() if newly_uneven else [interaction]:
            for name in self._left_out:
                setattr(logs, name, {} if name == "aux_input" else None)
        return interaction

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return TrainingLog, ()


def _row_shape(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: part.shape[1:] for name, part in value.items()}
    return None if value is None else value.shape[1:]


def _stores(strategy: LoggingStrategy | None, name: str) -> bool:
    return strategy is None or getattr(strategy, f"store_{name}")


def _detached(x: Tensor) -> Tensor:
    return x.detach() if x.requires_grad else x


def _can_be_joined(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dim() > 0


def fields_of(interaction: Interaction) -> dict[str, Any]:
    return {name: getattr(interaction, name) for name in (*_FIELDS, "aux_input")}


class LoggedSymbols(Tensor):
    """Symbols `[B, L]` that refuse to be taken for one-hots, as EGG's tools would under `gs` or `is_gumbel`.

    They stay of this class while they are moved and joined. Any other result is an ordinary tensor.
    """

    @classmethod
    def __torch_function__(cls, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is Tensor.argmax and kwargs == {"dim": -1}:
            raise InputError(
                "ReferenceGame logs symbols, not one-hots, on any channel; pass gs=False or is_gumbel=False"
            )
        with torch._C.DisableTorchFunctionSubclass():
            result = function(*args, **kwargs or {})
            return result.as_subclass(cls) if function in (torch.cat, Tensor.to, Tensor.detach) else result

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.as_subclass(Tensor).__reduce_ex__(protocol)

    def __deepcopy__(self, _memo: Any) -> Tensor:
        return self.clone()

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return repr(self.as_subclass(Tensor))
