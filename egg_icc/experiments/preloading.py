"""What a sweep's workers would each take seconds to load. The process that they are forked from imports this."""

from importlib import import_module

from egg_icc.store.process import import_with_gc_frozen

with import_with_gc_frozen():
    for _name in ("runs.agent_setup", "runs.training", "adaptation.adapter", "agents.kernels.networks"):
        import_module(f"egg_icc.{_name}")
    import_module("torch._dynamo")  # for torch's optimisers
    import_module("numba.core.registry").cpu_target.target_context.refresh()  # as Numba does for its first kernel
