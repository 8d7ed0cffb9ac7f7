"""The one seam to EGG: its `Trainer`, `Interaction` and `Callback`, or small stand-ins with the same protocol."""

from typing import TYPE_CHECKING

from egg_icc.engine import stock
from egg_icc.engine.fitting import fit

if TYPE_CHECKING or stock.core is None:
    from egg_icc.engine.builtin import Callback, Interaction, LoggingStrategy
else:
    Callback, Interaction, LoggingStrategy = stock.core.Callback, stock.core.Interaction, stock.core.LoggingStrategy

__all__ = ["Callback", "Interaction", "LoggingStrategy", "fit"]
