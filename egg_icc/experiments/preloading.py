"""What a sweep's workers would each take seconds to load. The process that they are forked from imports this."""

from importlib import import_module

from egg_icc.store.process import import_with_gc_frozen

with import_with_gc_frozen():
    import_module("egg_icc.adaptation.adapter")
    import_module("egg_icc.agents.kernels.networks")
    import_module("egg_icc.runs.agents")
    import_module("egg_icc.runs.item_figures")
    import_module("egg_icc.runs.items")
    import_module("egg_icc.runs.training")
    import_module("torch._dynamo")  # for torch's optimisers
    import_module("numba.core.registry").cpu_target.target_context.refresh()  # as Numba does for its first kernel
