"""What a sweep's workers would each take seconds to load. The process that they are forked from imports this."""

import gc
from importlib import import_module

from numba.core.registry import cpu_target

for _name in (
    "egg_icc.runs.agent_setup",
    "egg_icc.runs.training",
    "egg_icc.adaptation.adapter",
    "egg_icc.agents.kernels.exchange",
    "torch._dynamo",
):
    import_module(_name)
cpu_target.target_context.refresh()  # Numba's own imports, which it makes when it first loads a kernel
gc.freeze()  # or each worker's first collection would visit, and so copy, all of it
