"""Which tensors a kernel can take."""

import functools
from importlib import import_module

import torch
from torch import Tensor, nn


def suit(*tensors: Tensor | None) -> bool:
    """Whether these are ordinary floats in main memory, torch runs eagerly, and Numba compiles."""
    return runs_eagerly() and all(x is None or (is_plain(x) and x.numel() > 0) for x in tensors) and _numba_compiles()


def runs_eagerly() -> bool:
    """Whether we are outside autocast, tracing, `torch.compile` and `torch.func`."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._is_any_autocast_enabled():
        return False
    return not torch._C._are_functorch_transforms_active() and torch.autograd.forward_ad._current_level < 0


def is_plain(x: Tensor) -> bool:
    return type(x) in (Tensor, nn.Parameter) and x.dtype is torch.float32 and x.is_cpu and x.layout is torch.strided


@functools.cache
def _numba_compiles() -> bool:
    """Kernels use the CPU's vector instructions, so they cannot run as Python."""
    return not import_module("numba").config.DISABLE_JIT
