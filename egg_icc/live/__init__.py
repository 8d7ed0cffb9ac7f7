"""The repeated game in a browser."""

from egg_icc.live.server import serve

__all__ = ["serve"]
