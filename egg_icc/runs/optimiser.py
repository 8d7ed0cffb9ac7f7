"""One of torch's optimisers, which treats a missing gradient alike on every device."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from torch._utils import _flatten_dense_tensors
from torch.optim import Optimizer

from egg_icc.callbacks.schedules import LR_FACTOR

_OPTIMISERS: dict[str, Any] = {
    "rmsprop": torch.optim.RMSprop,
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "adagrad": torch.optim.Adagrad,
    "sgd": torch.optim.SGD,
}


@dataclass(frozen=True, eq=False)
class _Block:
    """Neighbouring parameters that are updated together."""

    parameters: list[nn.Parameter]
    lr: float
    may_sit_out: bool

    def sits_out(self) -> bool:
        return self.may_sit_out and all(parameter.grad is None for parameter in self.parameters)


def build_optimiser(
    parameters: Iterable[nn.Parameter],
    name: str,
    lr: float,
    weight_decay: float = 0.0,
    apart: Iterable[nn.Module] = (),
    own_rates: Mapping[nn.Parameter, float] | None = None,
    flatten: bool | None = None,
) -> Optimizer:
    """For parameters that are already on their device. Those in `own_rates` have that rate in place of `lr`.

    A parameter without a gradient counts as one whose gradient is 0. But a module in `apart` that has no gradient at
    all sits the step out, and its state can be dropped by itself.

    On a CPU, dozens of small tensors cost more to visit than to update. So there, by default, they `flatten` into few.
    """
    module_of = {parameter: number for number, module in enumerate(apart) for parameter in module.parameters()}
    rates = own_rates or {}
    blocks = [
        _Block(list(neighbours), rate, may_sit_out=module is not None)
        for (module, rate), neighbours in groupby(parameters, lambda one: (module_of.get(one), rates.get(one, lr)))
    ]
    if flatten is None:
        flatten = blocks[0].parameters[0].is_cpu
    tensors = {block: [_flattened(block.parameters)] if flatten else block.parameters for block in blocks}

    options = {"fused": True} if name.startswith("adam") else {}
    optimiser = _OPTIMISERS[name](_groups_by_rate(tensors, lr), lr=lr, weight_decay=weight_decay, **options)
    if flatten:
        _gather_gradients(optimiser, {block: flat for block, (flat,) in tensors.items()})
    else:
        _fill_missing_gradients(optimiser, blocks)
    return optimiser


def _groups_by_rate(tensors: Mapping[_Block, list[nn.Parameter]], lr: float) -> list[dict[str, Any]]:
    """torch's parameter groups. That of `lr` is first, since the log shows the first group's rate."""
    by_rate: dict[float, list[nn.Parameter]] = defaultdict(list)
    for block, some in tensors.items():
        by_rate[block.lr] += some
    usual = [{"params": by_rate.pop(lr)}] if lr in by_rate else []
    return usual + [{"params": some, "lr": rate, LR_FACTOR: rate / lr} for rate, some in by_rate.items()]


def _flattened(parameters: list[nn.Parameter]) -> nn.Parameter:
    """One tensor, of which the parameters become views."""
    flat = nn.Parameter(nn.utils.parameters_to_vector(parameters).detach())
    nn.utils.vector_to_parameters(flat.data, parameters)
    return flat


def _fill_missing_gradients(optimiser: Optimizer, blocks: list[_Block]) -> None:
    def before_step(*_: Any) -> None:
        for block in blocks:
            if block.sits_out():
                continue
            for parameter in block.parameters:
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)

    optimiser.register_step_pre_hook(before_step)


def _gather_gradients(optimiser: Any, flats: Mapping[_Block, nn.Parameter]) -> None:
    parameters = [parameter for block in flats for parameter in block.parameters]
    zeros = torch.zeros(max(parameter.numel() for parameter in parameters))
    n_own_groups = len(optimiser.param_groups)

    def gradient(parameter: nn.Parameter) -> Tensor:
        return zeros[: parameter.numel()] if parameter.grad is None else parameter.grad

    def before_step(*_: Any) -> None:
        for block, flat in flats.items():
            flat.grad = None if block.sits_out() else _flatten_dense_tensors([*map(gradient, block.parameters)])

    def zero_grad(*_: Any, **__: Any) -> None:
        added_by_callbacks = [one for group in optimiser.param_groups[n_own_groups:] for one in group["params"]]
        for parameter in (*parameters, *added_by_callbacks):
            parameter.grad = None

    optimiser.register_step_pre_hook(before_step)
    optimiser.zero_grad = zero_grad
