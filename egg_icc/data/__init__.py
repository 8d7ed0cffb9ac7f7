"""Items, their splits, and the rounds that are drawn from them."""

from egg_icc.data.attribute import Attribute
from egg_icc.data.concepts import concepts
from egg_icc.data.items import Items
from egg_icc.data.loaders import Rounds
from egg_icc.data.readers.items import read_items
from egg_icc.data.shapes import shapes
from egg_icc.data.variants import Variants

__all__ = ["Attribute", "Items", "Rounds", "Variants", "concepts", "read_items", "shapes"]
