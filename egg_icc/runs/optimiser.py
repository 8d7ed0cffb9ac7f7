"""The optimiser."""

from collections.abc import Callable, Iterable
from itertools import chain, groupby
from typing import Any

import torch
from torch import nn
from torch._utils import _flatten_dense_tensors
from torch.optim import Optimizer

_IsIdle = Callable[[list[nn.Parameter]], bool]


def build_optimiser(
    parameters: Iterable[nn.Parameter],
    name: str,
    lr: float,
    weight_decay: float = 0.0,
    apart: Iterable[nn.Module] = (),
) -> Optimizer:
    """One of torch's optimisers, over parameters that are already on their device.

    On every device, a parameter without a gradient counts as one whose gradient is 0.
    But a module in `apart` that has no gradient at all sits the step out, and its state can be dropped by itself.
    """
    parameters = list(parameters)
    kinds: dict[str, Any] = {
        "rmsprop": torch.optim.RMSprop,
        "adamw": torch.optim.AdamW,
        "adam": torch.optim.Adam,
        "adagrad": torch.optim.Adagrad,
        "sgd": torch.optim.SGD,
    }
    options = {"lr": lr, "weight_decay": weight_decay} | ({"fused": True} if name.startswith("adam") else {})
    owners = {weights: number for number, module in enumerate(apart) for weights in module.parameters()}
    groups = [list(group) for _, group in groupby(parameters, owners.get)]

    def is_idle(group: list[nn.Parameter]) -> bool:
        return group[0] in owners and all(parameter.grad is None for parameter in group)

    return (_as_one if parameters[0].device.type == "cpu" else _one_by_one)(kinds[name], groups, is_idle, options)


def _one_by_one(kind: Any, groups: list[list[nn.Parameter]], is_idle: _IsIdle, options: dict[str, Any]) -> Optimizer:
    def fill_gradients(*_: Any) -> None:
        for parameter in chain.from_iterable(group for group in groups if not is_idle(group)):
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)

    optimiser = kind([*chain.from_iterable(groups)], **options)
    optimiser.register_step_pre_hook(fill_gradients)
    return optimiser


def _as_one(kind: Any, groups: list[list[nn.Parameter]], is_idle: _IsIdle, options: dict[str, Any]) -> Optimizer:
    """On a CPU, dozens of small tensors cost more to visit than to update. So a group becomes views of a single one."""
    flats = [nn.Parameter(nn.utils.parameters_to_vector(group).detach()) for group in groups]
    for flat, group in zip(flats, groups, strict=True):
        nn.utils.vector_to_parameters(flat.data, group)
    parameters = [parameter for group in groups for parameter in group]
    zeros = torch.zeros(max(parameter.numel() for parameter in parameters))

    def forget_gradients(*_: Any, **__: Any) -> None:
        added = [parameter for group in optimiser.param_groups[1:] for parameter in group["params"]]  # by a callback
        for parameter in (*parameters, *added):
            parameter.grad = None

    def gather_gradients(*_: Any) -> None:
        for flat, group in zip(flats, groups, strict=True):
            parts = [zeros[: p.numel()] if (part := p.grad) is None else part for p in group]
            flat.grad = None if is_idle(group) else _flatten_dense_tensors(parts)

    optimiser = kind(flats, **options)
    optimiser.register_step_pre_hook(gather_gradients)
    optimiser.zero_grad = forget_gradients
    return optimiser
