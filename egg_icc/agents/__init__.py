"""Agents that both speak and listen."""

from egg_icc.agents.channel import Message
from egg_icc.agents.dual_role import DualRoleAgent

__all__ = ["DualRoleAgent", "Message"]
