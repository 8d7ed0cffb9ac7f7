"""The optimiser."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer


def build_optimiser(parameters: Iterable[nn.Parameter], name: str, lr: float, weight_decay: float = 0.0) -> Optimizer:
    """One of torch's optimisers, over parameters that are already on their device."""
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
        return kinds[name](parameters, **options)

    # On a CPU, dozens of small tensors cost more to visit than to update. So they become views of a single one.
    flat = nn.Parameter(nn.utils.parameters_to_vector(parameters).detach())
    nn.utils.vector_to_parameters(flat.data, parameters)
    zeros = torch.zeros(max(parameter.numel() for parameter in parameters))

    def gather_gradients(*_: Any) -> None:
        flat.grad = torch.cat([zeros[: p.numel()] if p.grad is None else p.grad.reshape(-1) for p in parameters])
        for parameter in parameters:
            parameter.grad = None

    optimiser = kinds[name]([flat], **options)
    optimiser.register_step_pre_hook(gather_gradients)
    return optimiser
