"""The optimiser."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer


def build_optimiser(parameters: Iterable[nn.Parameter], name: str, lr: float, weight_decay: float = 0.0) -> Optimizer:
    """One of torch's optimisers, over parameters that are already on their device.

    On every device, a parameter without a gradient counts as one whose gradient is 0.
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
    return _as_one(kinds[name], parameters, options)


def _one_by_one(kind: Any, parameters: list[nn.Parameter], options: dict[str, Any]) -> Optimizer:
    def fill_gradients(*_: Any) -> None:
        for parameter in parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)

    optimiser = kind(parameters, **options)
    optimiser.register_step_pre_hook(fill_gradients)
    return optimiser


def _as_one(kind: Any, parameters: list[nn.Parameter], options: dict[str, Any]) -> Optimizer:
    """On a CPU, dozens of small tensors cost more to visit than to update. So they become views of a single one."""
    flat = nn.Parameter(nn.utils.parameters_to_vector(parameters).detach())
    nn.utils.vector_to_parameters(flat.data, parameters)
    zeros = torch.zeros(max(parameter.numel() for parameter in parameters))

    def forget_gradients(*_: Any, **__: Any) -> None:
        for parameter in parameters:
            parameter.grad = None

    def gather_gradients(*_: Any) -> None:
        flat.grad = torch.cat([zeros[: p.numel()] if p.grad is None else p.grad.reshape(-1) for p in parameters])

    optimiser = kind([flat], **options)
    optimiser.register_step_pre_hook(gather_gradients)
    optimiser.zero_grad = forget_gradients
    return optimiser
