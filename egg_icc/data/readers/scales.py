"""Numbers on a scale that agents can learn from. A feature's name says what was done, so new items get the same."""

import dataclasses
import math
import re

import numpy as np
import torch

from egg_icc.data.items import Items

_LEAST_SPREAD = 0.03
_MOST_OFFSET, _MOST_IMBALANCE = 20, 100
_HEAVIEST, _WEIGHT = 10, 5  # sums of an item's features: that of a SHAPES item, and what dense ones are brought to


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
    return _shifted(name, mean, spread)


def _shifted(name: str, offset: float, divisor: float) -> str:
    digits = min(max(4 + math.ceil(math.log10(abs(offset) / divisor + 1)), 4), 17)
    return f"({name} - {offset:.{digits}g})/{divisor:.3g}"


def _offset_and_divisor(name: str, feature: str) -> tuple[float, float]:
    if found := re.fullmatch(rf"\({re.escape(name)} - (\S+)\)/(\S+)", feature):
        return float(found[1]), float(found[2])
    return 0.0, float(feature.removeprefix(name).removeprefix("/") or 1)


def scaled(name: str, feature: str, numbers: np.ndarray) -> np.ndarray:
    """An attribute's numbers, as its feature's name says."""
    offset, divisor = _offset_and_divisor(name, feature)
    with np.errstate(over="ignore"):
        return (numbers - offset) / divisor


def lightened(items: Items) -> Items:
    """Dense features, such as an encoder's, centred and divided by one factor. Distances keep their proportions.

    Adam and RMSProp move each weight about as far, so a step moves an item's embedding by the sum of its features'
    sizes. Where that sum is large and the items have much in common, a few steps give them all the same embedding.
    """
    starts, names = _starts(items), items.quantities()
    block = items.vectors[:, [starts[name] for name in names]]
    if block.abs().sum(1).mean() <= _HEAVIEST:
        return items
    means = block.mean(0)
    factor = max(float((block - means).abs_().sum(1).mean()) / _WEIGHT, 1.0)
    vectors, features = items.vectors.clone(), list(items.features)
    for name, mean, column in zip(names, means.tolist(), block.T, strict=True):
        offset, divisor = _offset_and_divisor(name, features[starts[name]])
        feature = features[starts[name]] = _shifted(name, offset + mean * divisor, divisor * factor)
        vectors[:, starts[name]] = _rescaled(name, items.features[starts[name]], feature, column)
    note = f"for training, {len(names):,} dense features were centred and divided by {factor:.3g}"
    return dataclasses.replace(items, vectors=vectors, features=features, notes=[*items.notes, note])


def on_scale_of(items: Items, known: Items) -> Items:
    """Items with the attributes of the `known` ones, with each number shifted and divided as theirs was."""
    if [*items.attributes.items()] != [*known.attributes.items()] or len(items.features) != len(known.features):
        return items
    if items.features == known.features:  # as after `like=`, so there is no need to copy the vectors
        return items
    starts, vectors, features = _starts(items), items.vectors.clone(), list(items.features)
    for name in known.quantities():
        if features[place := starts[name]] != known.features[place]:
            vectors[:, place] = _rescaled(name, features[place], known.features[place], vectors[:, place])
            features[place] = known.features[place]
    return dataclasses.replace(items, vectors=vectors, features=features)


def _starts(items: Items) -> dict[str, int]:
    """The place of each attribute's first feature."""
    return dict(zip(items.attributes, np.cumsum([0, *items.attributes.values()]).tolist(), strict=False))


def _rescaled(name: str, feature: str, new_feature: str, column: torch.Tensor) -> torch.Tensor:
    offset, divisor = _offset_and_divisor(name, feature)
    return torch.from_numpy(scaled(name, new_feature, column.double().numpy() * divisor + offset))
