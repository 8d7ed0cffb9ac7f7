"""Continual adaptation to one partner (Hawkins, Kwon, Sadigh and Goodman, 2020)."""

from egg_icc.adaptation.adapter import PartnerAdapter
from egg_icc.adaptation.captioner import Captioner
from egg_icc.adaptation.pretraining import pretrain
from egg_icc.adaptation.runs import play_repeated
from egg_icc.adaptation.world import embedded_world
from egg_icc.repeated_config import RepeatedConfig

__all__ = ["Captioner", "PartnerAdapter", "RepeatedConfig", "embedded_world", "play_repeated", "pretrain"]
