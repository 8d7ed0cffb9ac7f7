"""What the results of games between dual-role agents have in common."""

from torch import Tensor

from egg_icc.metrics.intervals import accuracy_over_items

MOST_ITEMS = 2000
"""Of a split, in a result. Beyond this, more items cost time and hardly narrow the interval."""


def mean_and_interval(won: Tensor) -> dict[str, float]:
    """`mean`, `low` and `high`, from bool `[..., items]`. An item's rounds lie along the other axes."""
    shares = won.double().reshape(-1, won.shape[-1]).mean(0)
    return accuracy_over_items(shares.numpy())


def at_chance(accuracy: float, chance: float) -> bool:
    """Less than a tenth of the way from chance to perfect."""
    return accuracy < chance + 0.1 * (1 - chance)
