"""Fixed starting weights, without a trace in the caller's generators."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def fixed_seed() -> Iterator[None]:
    """`torch.manual_seed` seeds every device, so every device's generator is put back afterwards."""
    with ExitStack() as forks:
        forks.enter_context(torch.random.fork_rng(devices=range(torch.cuda.device_count())))
        if torch.backends.mps.is_available():
            forks.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        torch.manual_seed(0)
        yield
