"""The optimiser."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer


def build_optimiser(
    parameters: Iterable[nn.Parameter], name: str, lr: float, weight_decay: float = 0.0, apart: Iterable[nn.Module] = ()
) -> Optimizer:
    """One of torch's optimisers, over parameters that are already on their device.

    On every device, a parameter without a gradient counts as one whose gradient is 0.
    The state for each module in `apart` can be dropped without touching the others'.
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
    if parameters[0].device.type != "cpu":
        return _one_by_one(kinds[name], parameters, options)
    owners = {weights: number for number, module in enumerate(apart) for weights in module.parameters()}
    groups = [list(group) for _, group in groupby(parameters, owners.get)]
    return _as_one(kinds[name], groups, options)


def _one_by_one(kind: Any, parameters: list[nn.Parameter], options: dict[str, Any]) -> Optimizer:
    def fill_gradients(*_: Any) -> None:
        for parameter in parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)

    optimiser = kind(parameters, **options)
    optimiser.register_step_pre_hook(fill_gradients)
    return optimiser


def _as_one(kind: Any, groups: list[list[nn.Parameter]], options: dict[str, Any]) -> Optimizer:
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
            flat.grad = torch.cat([zeros[: p.numel()] if p.grad is None else p.grad.reshape(-1) for p in group])

    optimiser = kind(flats, **options)
    optimiser.register_step_pre_hook(gather_gradients)
    optimiser.zero_grad = forget_gradients
    return optimiser
