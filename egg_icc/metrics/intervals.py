"""A mean with its 95% confidence interval."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit


class Estimate(NamedTuple):
    """The mean of a few independent values, such as one for each seed, with Student's interval."""

    mean: float
    ci95: float
    """Half the interval's width."""
    n: int

    @property
    def low(self) -> float:
        return self.mean - self.ci95

    @property
    def high(self) -> float:
        return self.mean + self.ci95

    def as_accuracy(self) -> dict[str, float]:
        """For a mean of shares, whose bounds cannot leave 0 to 1."""
        low, high = np.clip([self.low, self.high], 0, 1).tolist()
        return {"mean": self.mean, "low": low, "high": high}


def estimate(values: Iterable[SupportsFloat]) -> Estimate:
    """The interval is NaN for fewer than two values."""
    sample = np.array([float(value) for value in values])
    n = len(sample)
    half_width = stdtrit(n - 1, 0.975) * sample.std(ddof=1) / math.sqrt(n) if n > 1 else math.nan
    return Estimate(float(sample.mean()) if n else math.nan, float(half_width), n)


def accuracy_over_items(shares: ArrayLike) -> dict[str, float]:
    """The `mean` of the share of its rounds that each item won, with the `low` and `high` of Wilson's interval.

    An item's rounds are correlated, so the interval uses the number of independent trials that would vary as much.

    >>> format_accuracy(accuracy_over_items([1.0] * 100))
    '100.0 [96.3, 100.0]'
    """
    sample = np.asarray(shares, dtype=float)
    # A small sample may have missed the items that always win or always lose, so the spread allows for one of each.
    widened = np.append(sample, [0.0, 1.0])
    n_trials = len(sample) * widened.mean() * (1 - widened.mean()) / widened.var()
    mean = float(sample.mean())
    pull = ndtri(0.975) ** 2 / n_trials
    centre = (mean + pull / 2) / (1 + pull)
    half_width = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    low = np.clip(centre - half_width, 0, mean)  # rounding must not put a bound on the wrong side
    high = np.clip(centre + half_width, mean, 1)
    return {"mean": mean, "low": float(low), "high": float(high)}


def format_interval(accuracy: Mapping[str, float | None]) -> str:
    """Both bounds in percent, or nothing if there are none.

    >>> format_interval({"mean": 0.5, "low": 0.404, "high": 0.596})
    '[40.4, 59.6]'
    """
    low = accuracy.get("low")
    high = accuracy.get("high")
    if low is None or high is None or math.isnan(low):
        return ""
    return f"[{100 * low:.1f}, {100 * high:.1f}]"


def format_accuracy(accuracy: Mapping[str, float]) -> str:
    """The mean and both bounds, in percent."""
    return f"{100 * accuracy['mean']:.1f} {format_interval(accuracy)}".rstrip()
