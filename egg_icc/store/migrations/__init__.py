"""Files of older formats, brought into today's form as they are read. No other package knows of a release."""

from egg_icc.store.migrations.frames import former_frames
from egg_icc.store.migrations.partners import adapter, players, study
from egg_icc.store.migrations.results import comparable_results, log, run_result
from egg_icc.store.migrations.runs import checkpoint, reopen, run_config
from egg_icc.store.migrations.sweeps import draws, search_plan, sweep_plan, winners

__all__ = [
    "adapter",
    "checkpoint",
    "comparable_results",
    "draws",
    "former_frames",
    "log",
    "players",
    "reopen",
    "run_config",
    "run_result",
    "search_plan",
    "study",
    "sweep_plan",
    "winners",
]
