"""Telling a module that is as its class made it from one that a user has changed."""

from typing import Any

from torch.nn.modules import module as global_hooks

_REPLACEABLE = frozenset(
    {"forward", "begin", "advance", "encode", "encode_prefixes", "_sa_block", "_mha_block", "_ff_block"}
)


def is_stock(module: Any, kind: Any) -> bool:
    """Whether a module is exactly of this kind, with no hook and no method replaced, so that a shortcut may skip it."""
    return type(module) is kind and not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or global_hooks._global_forward_hooks
        or global_hooks._global_forward_pre_hooks
        or global_hooks._global_backward_hooks
        or global_hooks._global_backward_pre_hooks
        or not module.__dict__.keys().isdisjoint(_REPLACEABLE)
    )
