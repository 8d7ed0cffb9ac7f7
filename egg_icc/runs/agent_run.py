"""These names have moved."""

from egg_icc.runs.language import end_symbol, language_of
from egg_icc.runs.run import Pairing, Run, agent_names

__all__ = ["Pairing", "Run", "agent_names", "end_symbol", "language_of"]
