"""Games between dual-role agents, and how well they are played."""

from egg_icc.play.dual_roles import fresh_copies, with_dual_roles
from egg_icc.play.evaluation import cross_play
from egg_icc.play.lessons import ease_of_teaching
from egg_icc.play.self_play import SelfPlayGame

__all__ = ["SelfPlayGame", "cross_play", "ease_of_teaching", "fresh_copies", "with_dual_roles"]
