"""Continual adaptation to one partner (Hawkins, Kwon, Sadigh and Goodman, 2020)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from egg_icc.adaptation.adapter import PartnerAdapter
    from egg_icc.adaptation.models.captioner import Captioner
    from egg_icc.adaptation.models.describer import Describer
    from egg_icc.adaptation.models.pretraining import pretrain
    from egg_icc.adaptation.worlds.world import embedded_world

__all__ = ["Captioner", "Describer", "PartnerAdapter", "RepeatedConfig", "embedded_world", "play_repeated", "pretrain"]

# Names load on first use, so that `--help` answers without importing torch, and the method loads without the game.
_HOMES = {
    "Captioner": "adaptation.models.captioner",
    "Describer": "adaptation.models.describer",
    "PartnerAdapter": "adaptation.adapter",
    "embedded_world": "adaptation.worlds.world",
    "pretrain": "adaptation.models.pretraining",
    "RepeatedConfig": "games.repeated.config",
    "play_repeated": "games.repeated.runs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"egg_icc.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
