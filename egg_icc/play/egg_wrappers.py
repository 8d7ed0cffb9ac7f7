"""Finding EGG's wrappers in a user's sender and receiver, which may wrap them in turn."""

from typing import Any

from torch import nn

from egg_icc.engine.stock import core

RECURRENT_SENDERS = ("RnnSenderGS", "RnnSenderReinforce")
ONE_SYMBOL_SENDERS = ("GumbelSoftmaxWrapper", "ReinforceWrapper")
RECURRENT_RECEIVERS = ("RnnReceiverGS", "RnnReceiverDeterministic", "RnnReceiverReinforce")
ONE_SYMBOL_RECEIVERS = ("SymbolReceiverWrapper",)


def is_one_of(module: Any, wrappers: tuple[str, ...]) -> bool:
    return core is not None and isinstance(module, tuple(getattr(core, name) for name in wrappers))


def find_wrapper(role: nn.Module, wrappers: tuple[str, ...]) -> Any:
    """The outermost module that is one of these wrappers, or None."""
    return next((module for module in role.modules() if is_one_of(module, wrappers)), None)
