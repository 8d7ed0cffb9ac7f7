"""Numbers on a scale that agents can learn from. A feature's name says what was done, so new items get the same."""

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from egg_icc.data.items import Items
from egg_icc.data.splits import Splits, split_items
from egg_icc.errors import InputError

_LEAST_SPREAD = 0.03
_MOST_OFFSET, _MOST_IMBALANCE = 20, 100
_DENSE_SUM, _TARGET_SUM = 10, 5  # of an item's features: that of a SHAPES item, and what dense ones are brought to
_ALL = slice(None)
_USUAL_CONTEXT_SIZE = 5

_Rows = slice | np.ndarray


@dataclass(frozen=True, eq=False)
class RawItems:
    """Items before anything is fitted to them, which can be done only once it is known which of them train."""

    items: Items
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    """The attributes that are quantities, at the precision of their source."""
    array: np.ndarray | None = None
    """Those as one array `[n, F]`, if they came so. Such features belong together, and are treated alike."""

    def standardised(self, training: _Rows = _ALL, units: _Rows = _ALL) -> Items:
        """With the quantities that hardly vary in the `training` rows standardised. `units` set the others' units."""
        if self.array is None:
            faint = {name for name, numbers in self.numbers.items() if _hardly_varies(numbers[training])}
        else:
            faint = {*self.numbers} if _is_out_of_scale(self.array[training]) else set()
        features = {name: _standardised_name(name, self.numbers[name][training]) for name in faint}
        if self.array is None:
            features = {name: in_units(name, numbers[units]) for name, numbers in self.numbers.items()} | features
        return _with_features(self.items, features, self.numbers)

    def scaled(self, training: _Rows = _ALL) -> Items:
        """Standardised where need be, and centred if they are dense, by the `training` rows alone."""
        items = self.standardised(training, units=training)
        # Features that are not centred keep a unit in which a held-out item cannot dwarf the rest.
        return _centred_if_dense(items, training) or self.standardised(training)

    def scaled_as_in_a_run(self, data_seed: int) -> Items:
        """In their own order. If anything was fitted, their `split` says to which of them."""
        if not self.numbers:
            return self.items
        try:
            splits = split_items(self.scaled(), data_seed, _USUAL_CONTEXT_SIZE, together=True, distinct=True)
            parts = np.array(splits.parts)[splits.rows.argsort()].tolist()
        except InputError:  # too few for a run
            parts = self.items.split or ["train"] * len(self.items)
        training = np.flatnonzero(np.array(parts) == "train")
        items = self.scaled(training) if len(training) else self.items
        notes = _scale_notes(items, len(training))
        return replace(items, split=parts, notes=[*items.notes, *notes]) if notes else items

    def rescale(self, splits: Splits) -> Splits:
        """A split of these items, on the scale of its training items."""
        if not self.numbers:
            return splits
        items = self.scaled(np.sort(splits.rows[: splits.sizes[0]]))
        notes = [*splits.all.notes, *_scale_notes(items, splits.sizes[0])]
        rescaled = replace(splits.all, vectors=items.vectors[splits.rows], features=items.features, notes=notes)
        return replace(splits, all=rescaled, source=splits.unordered_digest())


def _scale_notes(items: Items, n_training: int) -> list[str]:
    """What was fitted to the training items, if anything."""
    starts = _starts(items)
    if fitted := [name for name, start in starts.items() if items.features[start].startswith(f"({name} - ")]:
        which = ", ".join(fitted) if len(fitted) < 7 else f"{len(fitted):,} dense features"
        return [f"{which}: centred and scaled by the {n_training:,} training items"]
    return []


def in_units(name: str, numbers: np.ndarray) -> str:
    """A quantity's feature, such as `weight/100`. Beside 0 and 1, numbers in the thousands would drown the rest."""
    return name if (unit := _unit(numbers)) == 1 else f"{name}/{unit:g}"


def on_scale(name: str, feature: str, numbers: np.ndarray) -> np.ndarray:
    """An attribute's numbers, as its feature's name says."""
    offset, divisor = _offset_and_divisor(name, feature)
    with np.errstate(over="ignore"):
        return (numbers.astype(np.float64) - offset) / divisor


def on_scale_of(items: Items, known: Items) -> Items:
    """Items with the attributes of the `known` ones, with each number shifted and divided as theirs was."""
    if [*items.attributes.items()] != [*known.attributes.items()] or len(items.features) != len(known.features):
        return items
    starts = _starts(items)
    return _with_features(items, {name: known.features[starts[name]] for name in known.quantities()})


def _unit(numbers: np.ndarray) -> float:
    largest = np.abs(numbers).max()
    return 1.0 if largest <= 10 else 10.0 ** math.floor(math.log10(largest))


def _hardly_varies(numbers: np.ndarray) -> bool:
    numbers = numbers / _unit(numbers)
    return np.ptp(numbers) > 0 and numbers.std() < _LEAST_SPREAD


def _is_out_of_scale(array: np.ndarray) -> bool:
    """Whether the rows hardly differ, or one column dwarfs the rest."""
    with np.errstate(all="ignore"):
        spreads, means = array.std(0, dtype=np.float64), array.mean(0, dtype=np.float64)
        whole, varying = np.linalg.norm(spreads), spreads[np.ptp(array.astype(np.float32, copy=False), 0) > 0]
        if not (len(varying) and np.isfinite(whole)):
            return False
        faint = whole < max(_LEAST_SPREAD, np.linalg.norm(means) / _MOST_OFFSET)
    return bool(faint or varying.max() > max(_MOST_IMBALANCE * np.median(varying), 10))


def _centred_if_dense(items: Items, training: _Rows) -> Items | None:
    """Dense features, such as an encoder's, centred and divided by one factor. Distances keep their proportions.

    Adam and RMSProp move each weight about as far, so a step moves an item's embedding by the sum of its features'
    sizes. Where that sum is large and the items have much in common, a few steps give them all the same embedding.
    """
    starts, names = _starts(items), items.quantities()
    block = items.vectors[training][:, [starts[name] for name in names]]
    if block.abs().sum(1).mean() <= _DENSE_SUM:
        return None
    means = block.mean(0)
    factor = max(float((block - means).abs_().sum(1).mean()) / _TARGET_SUM, 1.0)
    features = {}
    for name, mean in zip(names, means.tolist(), strict=True):
        offset, divisor = _offset_and_divisor(name, items.features[starts[name]])
        features[name] = _shifted_name(name, offset + mean * divisor, divisor * factor)
    return _with_features(items, features)


def _standardised_name(name: str, numbers: np.ndarray) -> str:
    numbers = numbers.astype(np.float64)
    largest = np.abs(numbers).max() or 1.0  # the squares of tiny or huge numbers are out of range
    mean, spread = (numbers / largest).mean() * largest, (numbers / largest).std() * largest
    return _shifted_name(name, mean, spread if np.ptp(numbers / largest) and spread else 1.0)


def _shifted_name(name: str, offset: float, divisor: float) -> str:
    digits = min(max(4 + math.ceil(math.log10(abs(offset) / divisor + 1)), 4), 17)
    return f"({name} - {offset:.{digits}g})/{divisor:.3g}"


def _offset_and_divisor(name: str, feature: str) -> tuple[float, float]:
    if found := re.fullmatch(r"(\S+)\)/(\S+)", feature.removeprefix(f"({name} - ")) if feature != name else None:
        return float(found[1]), float(found[2])
    return 0.0, float(feature.removeprefix(name).removeprefix("/") or 1)


def _with_features(items: Items, wanted: dict[str, str], numbers: dict[str, np.ndarray] | None = None) -> Items:
    """Each of these attributes as its new feature says. Its `numbers` are more exact than its present feature."""
    starts = _starts(items)
    if not (changes := {name: new for name, new in wanted.items() if new != items.features[starts[name]]}):
        return items
    vectors, features = items.vectors.clone(), list(items.features)
    for name, feature in changes.items():
        place = starts[name]
        offset, divisor = _offset_and_divisor(name, features[place])
        values = numbers[name] if numbers else vectors[:, place].double().numpy() * divisor + offset
        vectors[:, place], features[place] = torch.from_numpy(on_scale(name, feature, values)), feature
        if not vectors[:, place].isfinite().all():
            raise InputError(f"{name} has a value that is too large beside those of the training items")
    return replace(items, vectors=vectors, features=features)


def _starts(items: Items) -> dict[str, int]:
    """The place of each attribute's first feature."""
    return dict(zip(items.attributes, np.cumsum([0, *items.attributes.values()]).tolist(), strict=False))
