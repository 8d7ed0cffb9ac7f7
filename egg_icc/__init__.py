"""Agents that speak and listen with one language: a plugin for the EGG toolkit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from egg_icc.agents import DualRoleAgent, Network
    from egg_icc.errors import InputError, RunError
    from egg_icc.games.results import load_results
    from egg_icc.play import ReferenceGame, SelfPlayGame, cross_play, ease_of_teaching
    from egg_icc.settings.reference import Config
    from egg_icc.training import Run, load_run, train

__version__ = "0.2.0"
__all__ = [
    "Config",
    "DualRoleAgent",
    "InputError",
    "Network",
    "ReferenceGame",
    "Run",
    "RunError",
    "SelfPlayGame",
    "cross_play",
    "ease_of_teaching",
    "load_results",
    "load_run",
    "train",
]

# Names load on first use, so that `--help` answers without importing torch.
_HOMES = {
    "Config": "settings.reference",
    "InputError": "errors",
    "RunError": "errors",
    "DualRoleAgent": "agents",
    "Network": "agents",
    "ReferenceGame": "play",
    "SelfPlayGame": "play",
    "cross_play": "play",
    "ease_of_teaching": "play",
    "Run": "training",
    "load_results": "games.results",
    "load_run": "training",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
