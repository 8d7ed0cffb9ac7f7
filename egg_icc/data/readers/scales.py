"""Numbers on a scale that agents can learn from. A feature's name says what was done, so new items get the same."""

import math
import re

import numpy as np

_LEAST_SPREAD = 0.03
_MOST_OFFSET, _MOST_IMBALANCE = 20, 100


def scaled_name(name: str, numbers: np.ndarray, standardises: bool) -> str:
    """Beside features of 0 and 1, one in the thousands would drown the rest, and one that hardly varies would drown."""
    largest = np.abs(numbers).max()
    scale = 1.0 if largest <= 10 else 10.0 ** math.floor(math.log10(largest))
    if standardises and np.ptp(numbers / scale) > 0 and (numbers / scale).std() < _LEAST_SPREAD:
        return _standardised(name, numbers)
    return name if scale == 1 else f"{name}/{scale:g}"


def scaled_names(names: list[str], values: np.ndarray) -> list[str]:
    """An array's features belong together, so they are left as they are, unless the whole is out of scale."""
    with np.errstate(all="ignore"):
        spreads, means = values.std(0, dtype=np.float64), values.mean(0, dtype=np.float64)
        whole, varying = np.linalg.norm(spreads), spreads[np.ptp(values.astype(np.float32, copy=False), 0) > 0]
        if not (len(varying) and np.isfinite(whole)):
            return names
        faint = whole < max(_LEAST_SPREAD, np.linalg.norm(means) / _MOST_OFFSET)
    if faint or varying.max() > max(_MOST_IMBALANCE * np.median(varying), 10):
        return [_standardised(name, column.astype(np.float64)) for name, column in zip(names, values.T, strict=True)]
    return names


def _standardised(name: str, numbers: np.ndarray) -> str:
    largest = np.abs(numbers).max() or 1.0  # the squares of tiny or huge numbers are out of range
    mean, spread = (numbers / largest).mean() * largest, (numbers / largest).std() * largest
    spread = spread if np.ptp(numbers / largest) and spread else 1.0
    digits = min(max(4 + math.ceil(math.log10(abs(mean) / spread + 1)), 4), 17)
    return f"({name} - {mean:.{digits}g})/{spread:.3g}"


def scaled(name: str, feature: str, numbers: np.ndarray) -> np.ndarray:
    """An attribute's numbers, as its feature's name says."""
    with np.errstate(over="ignore"):
        if found := re.fullmatch(rf"\({re.escape(name)} - (\S+)\)/(\S+)", feature):
            return (numbers - float(found[1])) / float(found[2])
        return numbers / float(feature.removeprefix(name).removeprefix("/") or 1)
