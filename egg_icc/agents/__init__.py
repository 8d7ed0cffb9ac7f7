"""Agents that both speak and listen."""

from egg_icc.agents.channel import Message
from egg_icc.agents.dual_role import DualRoleAgent
from egg_icc.agents.network import Network

__all__ = ["DualRoleAgent", "Message", "Network"]
