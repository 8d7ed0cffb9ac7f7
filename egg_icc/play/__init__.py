"""Games between dual-role agents, and how well they are played."""

from egg_icc.play.context import ContextAgent
from egg_icc.play.dual_roles import fresh_copies, with_dual_roles
from egg_icc.play.evaluation import cross_play
from egg_icc.play.lessons import ease_of_teaching
from egg_icc.play.pragmatic import pragmatic_messages
from egg_icc.play.self_play import SelfPlayGame

__all__ = [
    "ContextAgent",
    "SelfPlayGame",
    "cross_play",
    "ease_of_teaching",
    "fresh_copies",
    "pragmatic_messages",
    "with_dual_roles",
]
