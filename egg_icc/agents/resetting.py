"""Fresh weights for a module, in the tensors that it has."""

import copy
import math

import torch
from torch import Tensor, nn

from egg_icc.errors import InputError


def reset_weights(module: nn.Module) -> list[Tensor]:
    """Draw every trainable weight anew from torch's CPU generator, and return the tensors that changed.

    Each part does so itself, through `reset_parameters`. Frozen weights and a learned temperature stay as they are.
    """
    fresh = copy.deepcopy(module).cpu()
    with torch.no_grad():
        for weights in _trained(fresh).values():
            weights.fill_(math.nan)  # so that one that nothing draws anew shows
        for part in reversed([*fresh.modules()]):  # a module may overrule its children
            if reset := getattr(part, "reset_parameters", None) or getattr(part, "_reset_parameters", None):
                reset()
        drawn, own = _trained(fresh), _trained(module)
        if left := [name for name, weights in drawn.items() if weights.isnan().any()]:
            raise InputError(
                f"nothing knows how {left[0]} starts; give its module a reset_parameters method, or freeze it"
            )
        for name, weights in own.items():
            weights.copy_(drawn[name])
            weights.grad = None
    return [*own.values()]


def _trained(module: nn.Module) -> dict[str, Tensor]:
    """The weights that train, with what their own modules keep beside them, such as a batch norm's statistics."""
    found: dict[str, Tensor] = {}
    for prefix, part in module.named_modules():
        weights = dict(part.named_parameters(prefix, recurse=False))
        found |= {name: w for name, w in weights.items() if w.requires_grad and not name.endswith("temperature")}
        if hasattr(part, "reset_running_stats") and all(w.requires_grad for w in weights.values()):
            found |= {name: b for name, b in part.named_buffers(prefix, recurse=False) if b.is_floating_point()}
    return found
