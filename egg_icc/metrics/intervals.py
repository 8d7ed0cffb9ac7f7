"""A mean with its uncertainty."""

import math
from collections.abc import Iterable
from typing import NamedTuple, SupportsFloat

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    mean: float
    ci95: float
    """Half the width of the 95% Student interval; NaN for fewer than two values."""
    n: int


def estimate(values: Iterable[SupportsFloat]) -> Estimate:
    sample = np.array([float(value) for value in values])
    n = len(sample)
    half_width = stdtrit(n - 1, 0.975) * sample.std(ddof=1) / math.sqrt(n) if n > 1 else math.nan
    return Estimate(float(sample.mean()) if n else math.nan, float(half_width), n)
