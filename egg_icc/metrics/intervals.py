"""A mean with its uncertainty."""

import math
from collections.abc import Iterable
from typing import NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit


class Estimate(NamedTuple):
    mean: float
    ci95: float
    """The 95% interval is `mean` give or take this."""
    n: int


def estimate(values: Iterable[SupportsFloat]) -> Estimate:
    """With Student's interval, which is NaN for fewer than two values."""
    sample = np.array([float(value) for value in values])
    n = len(sample)
    half_width = stdtrit(n - 1, 0.975) * sample.std(ddof=1) / math.sqrt(n) if n > 1 else math.nan
    return Estimate(float(sample.mean()) if n else math.nan, float(half_width), n)


def accuracy_over_items(shares: ArrayLike) -> Estimate:
    """The mean of the share of its rounds that each item won, with the longer side of Wilson's interval.

    An item's rounds are not independent, so it counts as one trial if it wins all or none, and as more the less the
    items differ.

    >>> round(accuracy_over_items([1.0] * 100).ci95, 3)
    0.037
    """
    sample = np.asarray(shares, dtype=float)
    # A small sample may have missed the items that always win or always lose, so the spread allows for one of each.
    widened = np.append(sample, [0.0, 1.0])
    n_trials = len(sample) * widened.mean() * (1 - widened.mean()) / widened.var()
    mean, pull = sample.mean(), ndtri(0.975) ** 2 / n_trials
    longer_side = (pull * abs(mean - 0.5) + math.sqrt(pull * mean * (1 - mean) + pull**2 / 4)) / (1 + pull)
    return Estimate(float(mean), float(longer_side), len(sample))
