"""Agents that speak and listen with one language: a plugin for the EGG toolkit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from egg_icc.agents import DualRoleAgent, Network  # noqa: F401
    from egg_icc.api import compare, comparison_table, load_results, sweep, train  # noqa: F401
    from egg_icc.errors import InputError, RunError  # noqa: F401
    from egg_icc.flags import flag  # noqa: F401
    from egg_icc.games.catalogue import load_run  # noqa: F401
    from egg_icc.games.reference import Config  # noqa: F401
    from egg_icc.games.reference.game import ReferenceGame  # noqa: F401
    from egg_icc.play import SelfPlayGame, cross_play, ease_of_teaching, fresh_copies, with_dual_roles  # noqa: F401
    from egg_icc.play.context import ContextAgent  # noqa: F401
    from egg_icc.play.pragmatic import pragmatic_messages  # noqa: F401
    from egg_icc.plots import plot_comparison, plot_cross_play, plot_curves, plot_positions, plot_seeds  # noqa: F401
    from egg_icc.reporting.analysis import analyse, plot_measure  # noqa: F401
    from egg_icc.runs.config import TrainingConfig  # noqa: F401
    from egg_icc.runs.game import Game  # noqa: F401
    from egg_icc.runs.measures import Measure  # noqa: F401
    from egg_icc.runs.run import Run  # noqa: F401
    from egg_icc.runs.setup import Setup  # noqa: F401

__version__ = "0.3.0"

# Names load on first use, so that `--help` answers without importing torch.
_NAMES = {
    "agents": ["DualRoleAgent", "Network"],
    "api": ["compare", "comparison_table", "load_results", "sweep", "train"],
    "games.catalogue": ["load_run"],
    "errors": ["InputError", "RunError"],
    "flags": ["flag"],
    "games.reference": ["Config"],
    "games.reference.game": ["ReferenceGame"],
    "play": ["SelfPlayGame", "cross_play", "ease_of_teaching", "fresh_copies", "with_dual_roles"],
    "play.context": ["ContextAgent"],
    "play.pragmatic": ["pragmatic_messages"],
    "plots": ["plot_comparison", "plot_cross_play", "plot_curves", "plot_positions", "plot_seeds"],
    "reporting.analysis": ["analyse", "plot_measure"],
    "runs.run": ["Run"],
    "runs.config": ["TrainingConfig"],
    "runs.game": ["Game"],
    "runs.measures": ["Measure"],
    "runs.setup": ["Setup"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
