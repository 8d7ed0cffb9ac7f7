"""Items, their splits, and the rounds that are drawn from them."""

from egg_icc.data.own import read_items

__all__ = ["read_items"]
