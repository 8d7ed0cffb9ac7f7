"""Running EGG's own recurrent senders and receivers on our fast path, for as long as a step lasts.

The modules keep their classes and weights. Each gets a `forward` of its own, which is taken away afterwards.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents.calling import Aux, tensors_in
from egg_icc.agents.kernels.suitable import runs_eagerly
from egg_icc.agents.roles import Sender
from egg_icc.play import fast_wrappers
from egg_icc.play.fast_wrappers import wrapper_name

_SENDERS = {"RnnSenderGS": fast_wrappers.gumbel_sender, "RnnSenderReinforce": fast_wrappers.reinforce_sender}
_RECEIVERS: dict[str, Any] = {"RnnReceiverGS": fast_wrappers.gumbel_receiver, "RnnEncoder": fast_wrappers.encoder}


@contextmanager
def accelerated(modules: Iterable[nn.Module]) -> Iterator[Callable[[], None]]:
    """Within it, EGG's recurrent wrappers in these modules are faster, and give the same values and gradients.

    It gives a function to call before each game. A sender's first call in a game repeats its first message of an
    earlier game, if the inputs are the same. So does that of a `DualRoleAgent`. Further calls always draw anew.
    """
    changed: list[nn.Module] = []

    def next_game() -> None:
        for module in changed:
            if isinstance(module.forward, _SaidOnce):
                module.forward.has_spoken = False

    try:
        for module in (part for one in modules for part in one.modules()) if runs_eagerly() else ():
            forward = None if "forward" in vars(module) else _fast_forward(module)
            if forward is not None:
                vars(module)["forward"] = forward
                changed.append(module)
        yield next_game
    finally:
        for module in changed:
            del vars(module)["forward"]


def is_accelerated(sender: nn.Module) -> bool:
    """Whether this is one of EGG's recurrent senders, unchanged, within `accelerated`."""
    is_taken_over = isinstance(sender.forward, _SaidOnce) and type(sender) is not Sender
    return is_taken_over and fast_wrappers.is_stock_sender(sender)


def teacher_forced_logits(sender: Any, x: Any, aux_input: Aux, symbols: Tensor) -> Tensor | None:
    """`[B, L, V]`: a sender's logits before each of the symbols `[B, L]`. None unless it `is_accelerated`."""
    if not is_accelerated(sender) or symbols.shape[1] != sender.max_len:
        return None
    return fast_wrappers.sender_logits(sender, x, aux_input, symbols)


def _fast_forward(module: nn.Module) -> Callable[..., Any] | None:
    if type(module) is Sender:
        return _SaidOnce(module, module.forward)
    name = wrapper_name(module)
    if name in _SENDERS:
        return _SaidOnce(module, partial(_SENDERS[name], module))
    if name in _RECEIVERS:
        return partial(_RECEIVERS[name], module)
    return None


class _SaidOnce:
    """A sender's `forward` that repeats its message in the next game, if nothing has changed that it depends on.

    One of EGG's senders may get a hook within the step, so each call asks anew whether it is unchanged.
    """

    def __init__(self, sender: nn.Module, speak: Callable[[Any, Aux], Any]) -> None:
        self._sender = sender
        self._speak = speak
        self.has_spoken = False
        self._last: tuple[Any, dict[str, Any], Any] | None = None
        self._last_state: list[Any] = []

    def __call__(self, x: Any, aux_input: Aux = None) -> Any:
        if type(self._sender) is not Sender and not fast_wrappers.is_stock_sender(self._sender):
            return type(self._sender).forward(self._sender, x, aux_input)
        if self.has_spoken:
            return self._speak(x, aux_input)
        self.has_spoken = True
        given = dict(aux_input or {})
        if self._last is not None:
            last_x, last_given, message = self._last
            if x is last_x and _are_equal(given, last_given) and self._state(*self._last) == self._last_state:
                return message

        before = self._state(x, given)
        message = self._speak(x, aux_input)
        # A sender that writes to its inputs, as a note for the receiver or the loss, must do so each time.
        only_reads = self._state(x, aux_input or {}) == before and not torch.is_inference_mode_enabled()
        self._last = (x, given, message) if only_reads else None
        self._last_state = self._state(x, given, message)
        return message

    def _state(self, x: Any, aux_input: dict[str, Any], message: Any = None) -> list[Any]:
        """It changes with the mode, and when a tensor or an entry of `aux_input` is written to."""
        versions = [part._version for part in tensors_in([x, aux_input, message]) if not part.is_inference()]
        return [self._sender.training, torch.is_grad_enabled(), *map(id, aux_input.values()), *versions]


def _are_equal(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first.keys() == second.keys() and all(_is_copy(first[key], second[key]) for key in first)


def _is_copy(first: Any, second: Any) -> bool:
    """Only tensors in main memory are compared, since a look at any other would wait for its device."""
    if first is second:
        return True
    are_plain = all(type(x) is Tensor and x.is_cpu and not x.is_sparse and not x.requires_grad for x in (first, second))
    return are_plain and first.dtype == second.dtype and torch.equal(first, second)
