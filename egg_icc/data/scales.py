"""Numbers on a scale that agents can learn from. Each attribute keeps its scale, so new items get the same."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from egg_icc.data.attribute import Attribute, Encoded
from egg_icc.data.items import Items
from egg_icc.data.splits import Splits, split_items
from egg_icc.errors import InputError

_LEAST_SPREAD = 0.03
_ALIKE = 10  # the largest ratio between the spreads of columns that share a divisor
_MOST_OFFSET = 20
_MOST_IMBALANCE = 100
_DENSE_SUM = 10  # of an item's features: that of a SHAPES item
_TARGET_SUM = 5  # what that sum is brought to, for dense features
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

    def standardised(self, training: _Rows = _ALL, unit_rows: _Rows = _ALL) -> Items:
        """Standardised where they hardly vary in the `training` rows. `unit_rows` set the units of the others."""
        if self.array is not None:
            names = [*self.numbers] if _is_out_of_scale(self.array[training]) else []
            scales = [_standardised(name, self.numbers[name][training]) for name in names]
            return _rescaled(self.items, scales, self.numbers)
        scales = []
        divisors = units([numbers[unit_rows] for numbers in self.numbers.values()])
        for (name, numbers), divisor in zip(self.numbers.items(), divisors, strict=True):
            if _hardly_varies(numbers[training]):
                scales.append(_standardised(name, numbers[training]))
            else:
                scales.append(Attribute(name, "number", divisor=divisor))
        return _rescaled(self.items, scales, self.numbers)

    def scaled(self, training: _Rows = _ALL) -> Items:
        """Standardised where need be, and centred if they are dense, by the `training` rows alone."""
        items = self.standardised(training, unit_rows=training)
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
        notes = self._fitting_notes(items, len(training))
        return replace(items, split=parts, notes=[*items.notes, *notes]) if notes else items

    def rescale(self, splits: Splits, fit: bool = True) -> Splits:
        """A split of these items, on the scale of its training items. Without `fit`, numbers are only divided."""
        if not self.numbers:
            return splits
        n_train = splits.sizes[0]
        items = self.scaled(np.sort(splits.rows[:n_train])) if fit else self.items
        notes = [*splits.all.notes, *self._fitting_notes(items, n_train)]
        rescaled = replace(splits.all, vectors=items.vectors[splits.rows], schema=items.schema, notes=notes)
        return replace(splits, all=rescaled, source=splits.unordered_digest())

    def _fitting_notes(self, items: Items, n_training: int) -> list[str]:
        fitted = [new.name for old, new in zip(self.items.schema, items.schema, strict=True) if new != old]
        which = ", ".join(fitted) if len(fitted) < 7 else f"{len(fitted):,} dense features"
        return [f"{which}: centred and scaled by the {n_training:,} training items"] if fitted else []


def in_units(columns: Sequence[Encoded]) -> list[Encoded]:
    """With a divisor for each number. That takes no fitting, so all the items decide it."""
    numbers = {attribute: values for attribute, values in columns if attribute.kind == "number"}
    divisors = dict(zip(numbers, units([*numbers.values()]), strict=True))
    return [Encoded(replace(one, divisor=divisors.get(one, 1.0)), values) for one, values in columns]


def units(columns: Sequence[np.ndarray]) -> list[float]:
    """A power of ten to divide each column by. Beside 0 and 1, numbers in the thousands would drown the rest.

    Columns that vary about as much share the largest of their divisors, so those in one unit keep their proportions.

    >>> units([np.array([5.0, 95.0]), np.array([-60.0, 104.0]), np.array([0.5, 2.0])])
    [100.0, 100.0, 1.0]
    """
    divisors = [_unit(numbers) for numbers in columns]
    spreads = [float((numbers / unit).std()) * unit for numbers, unit in zip(columns, divisors, strict=True)]
    varying = [place for place, spread in enumerate(spreads) if spread >= _LEAST_SPREAD * divisors[place]]
    varying.sort(key=lambda place: (divisors[place], spreads[place]), reverse=True)
    leader = None
    for place in varying:
        if leader is not None and spreads[place] >= max(spreads[leader] / _ALIKE, _LEAST_SPREAD * divisors[leader]):
            divisors[place] = divisors[leader]
        else:
            leader = place
    return divisors


def on_scale_of(items: Items, known: Items) -> Items:
    """Each number that the `known` items have too, shifted and divided as theirs was."""
    scales = [
        replace(theirs, name=ours.name)
        for ours, theirs in zip(items.schema, known.schema, strict=False)
        if theirs.kind == "number" and ours.is_like(theirs)
    ]
    return _rescaled(items, scales)


def _unit(numbers: np.ndarray) -> float:
    largest = np.abs(numbers).max()
    return 1.0 if largest <= 10 else float(f"1e{math.floor(math.log10(largest))}")


def _hardly_varies(numbers: np.ndarray) -> bool:
    numbers = numbers / _unit(numbers)
    return np.ptp(numbers) > 0 and numbers.std() < _LEAST_SPREAD


def _is_out_of_scale(array: np.ndarray) -> bool:
    """Whether the rows hardly differ, or one column dwarfs the rest."""
    with np.errstate(all="ignore"):
        spreads = array.std(0, dtype=np.float64)
        means = array.mean(0, dtype=np.float64)
        whole = np.linalg.norm(spreads)
        varying = spreads[np.ptp(array.astype(np.float32, copy=False), 0) > 0]
        if not (len(varying) and np.isfinite(whole)):
            return False
        faint = whole < max(_LEAST_SPREAD, np.linalg.norm(means) / _MOST_OFFSET)
    return bool(faint or varying.max() > max(_MOST_IMBALANCE * np.median(varying), 10))


def _centred_if_dense(items: Items, training: _Rows) -> Items | None:
    """Dense features, such as an encoder's, centred and divided by one factor. Distances keep their proportions.

    Adam and RMSProp move each weight about as far, so a step moves an item's embedding by the sum of its features'
    sizes. Where that sum is large and the items have much in common, a few steps give them all the same embedding.
    """
    starts = _starts(items)
    quantities = [attribute for attribute in items.schema if attribute.kind == "number"]
    block = items.vectors[training][:, [starts[attribute.name] for attribute in quantities]]
    if block.abs().sum(1).mean() <= _DENSE_SUM:
        return None
    means = block.mean(0)
    factor = max(float((block - means).abs_().sum(1).mean()) / _TARGET_SUM, 1.0)
    scales = [
        _shifted(attribute.name, attribute.offset + mean * attribute.divisor, attribute.divisor * factor)
        for attribute, mean in zip(quantities, means.tolist(), strict=True)
    ]
    return _rescaled(items, scales)


def _standardised(name: str, numbers: np.ndarray) -> Attribute:
    largest = float(np.abs(numbers).max()) or 1.0
    shares = numbers.astype(np.float64) / largest  # the squares of tiny or huge numbers are out of range
    spread = shares.std() * largest
    return _shifted(name, shares.mean() * largest, spread if np.ptp(shares) and spread else 1.0)


def _shifted(name: str, offset: float, divisor: float) -> Attribute:
    """Both are rounded to the digits that matter, so that people can read them."""
    digits = min(4 + math.ceil(math.log10(abs(offset) / divisor + 1)), 17)
    return Attribute(name, "number", offset=float(f"{offset:.{digits}g}"), divisor=float(f"{divisor:.3g}"))


def _rescaled(items: Items, scales: Iterable[Attribute], numbers: dict[str, np.ndarray] | None = None) -> Items:
    """Each of the `scales` takes the place of the attribute of its name. `numbers` are more exact than the vectors."""
    schema = {attribute.name: attribute for attribute in items.schema}
    changed = [attribute for attribute in scales if attribute != schema[attribute.name]]
    if not changed:
        return items
    starts = _starts(items)
    vectors = items.vectors.clone()
    for new in changed:
        old = schema[new.name]
        column = vectors[:, starts[new.name]]
        values = numbers[new.name] if numbers else column.double().numpy() * old.divisor + old.offset
        column.copy_(torch.from_numpy(new.encode(values)))
        if not column.isfinite().all():
            raise InputError(f"{new.name} has a value that is too large beside those of the training items")
        schema[new.name] = new
    return replace(items, vectors=vectors, schema=tuple(schema.values()))


def _starts(items: Items) -> dict[str, int]:
    """The place of each attribute's first feature."""
    return dict(zip(items.attributes, np.cumsum([0, *items.widths]).tolist(), strict=False))
