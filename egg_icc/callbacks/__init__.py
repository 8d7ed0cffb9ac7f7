"""Callbacks for any EGG game, on either engine."""

from egg_icc.callbacks.cross_play import CrossPlay
from egg_icc.callbacks.generations import ResetAgents
from egg_icc.callbacks.language import AMI, TRE, BestMatch, ContextIndependence, Disentanglement, Readability, TopSim
from egg_icc.callbacks.patience import Patience

__all__ = [
    "AMI",
    "TRE",
    "BestMatch",
    "ContextIndependence",
    "CrossPlay",
    "Disentanglement",
    "Patience",
    "Readability",
    "ResetAgents",
    "TopSim",
]
