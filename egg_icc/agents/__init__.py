"""Agents that both speak and listen."""

from egg_icc.agents.channel import Message
from egg_icc.agents.conversation import Conversation
from egg_icc.agents.dual_role import DualRoleAgent
from egg_icc.agents.network import Network

__all__ = ["Conversation", "DualRoleAgent", "Message", "Network"]
