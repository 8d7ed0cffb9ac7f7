"""Continual adaptation to one partner (Hawkins, Kwon, Sadigh and Goodman, 2020)."""

from egg_icc.adaptation.adapter import PartnerAdapter
from egg_icc.adaptation.models.captioner import Captioner
from egg_icc.adaptation.models.describer import Describer
from egg_icc.adaptation.models.pretraining import pretrain
from egg_icc.adaptation.repeated.runs import play_repeated
from egg_icc.adaptation.worlds.world import embedded_world
from egg_icc.settings.repeated import RepeatedConfig

__all__ = ["Captioner", "Describer", "PartnerAdapter", "RepeatedConfig", "embedded_world", "play_repeated", "pretrain"]
