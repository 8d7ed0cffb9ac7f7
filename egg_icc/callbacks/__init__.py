"""Callbacks for any EGG game, on either engine."""

from egg_icc.callbacks.language import TRE, Disentanglement, TopSim
from egg_icc.callbacks.patience import Patience

__all__ = ["TRE", "Disentanglement", "Patience", "TopSim"]
