"""A table as items: each column gets its role or becomes an attribute, and the attributes become vectors."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import torch

from egg_icc.data.attribute import Attribute, Encoded, as_vectors
from egg_icc.data.items import Items
from egg_icc.data.readers.attributes import read_attribute, read_known_attribute
from egg_icc.data.readers.roles import counts_up, is_id, might_be_id, name_column, read_split, refuse_summaries
from egg_icc.data.readers.tables import Column, Table, column_name
from egg_icc.data.readers.text import listed
from egg_icc.data.scales import RawItems, in_units
from egg_icc.errors import InputError

MAX_ITEMS = 1_000_000
MAX_FEATURES = 20_000
MAX_NUMBERS = 250_000_000
"""Items times features: 1 GB as floats."""
MAX_LEVELS = 10
"""Whole numbers with more values than this are a quantity, not categories."""

_MAX_ARRAY_LEVELS = 100
_AN_ID = "an id, left out (to keep it, give --columns category=COLUMN or number=COLUMN)"


@dataclass(frozen=True, eq=False)
class Typed:
    """What a table's columns turned out to be."""

    table: Table
    attributes: list[Encoded]
    names: list[str]
    split: list[str] | None
    notes: list[str]

    def encode(self) -> RawItems:
        if not self.attributes:
            raise InputError(f"{self.table.path} has no attribute columns ({'; '.join(self.notes)})")
        schema = tuple(attribute for attribute, _ in self.attributes)
        if len({column_name(attribute.name) for attribute in schema}) < len(schema):
            raise InputError(f"{self.table.path}: a column has the name that a place of a list would get; rename it")
        widest = max(schema, key=lambda attribute: attribute.width)
        cause = f" ({widest.name} alone has {widest.width:,} categories)" if widest.width > 1 else ""
        check_size(self.table.path, len(self.table), sum(attribute.width for attribute in schema), cause)
        numbers = {attribute.name: values for attribute, values in self.attributes if attribute.kind == "number"}
        return RawItems(self.with_vectors(as_vectors(self.attributes).numpy(), schema), numbers)

    def with_vectors(self, values: np.ndarray, schema: tuple[Attribute, ...]) -> Items:
        with np.errstate(over="ignore"):
            vectors = np.require(values, np.float32, ["C", "W"])
        items = Items(torch.from_numpy(vectors), self.names, schema, self.split, self.notes)
        if not (finite := np.isfinite(vectors)).all():
            row, place = divmod(int(finite.argmin()), finite.shape[1])
            raise self.table.error(row, f"{items.features[place]} is NaN, infinite or too large")
        return items


def type_columns(
    table: Table, like: Items | None = None, max_levels: int = MAX_LEVELS, keep_all: bool = False
) -> Typed:
    """With `like`, the attributes are those of the known items. With `keep_all`, every column is an attribute."""
    refuse_summaries(table)
    ids = [] if keep_all else [*filter(is_id, table.columns)]
    split, split_columns = (None, []) if keep_all else read_split(table)
    uses = dict.fromkeys(ids, _AN_ID) | dict.fromkeys(split_columns, "another split, left out")
    uses |= dict.fromkeys(split_columns[:1], "the split")
    if naming := None if keep_all else name_column(table, ids):
        uses[naming] = "the items' names"
    naming = naming or min(ids, key=lambda column: column.cells[0] not in column.non_numbers, default=None)
    names = [cell or f"item {number}" for number, cell in enumerate(naming.cells if naming else [""] * len(table), 1)]
    if like:
        known = {column_name(name) for name in like.attributes}
        unused = [column.heading for column in table.without(uses).columns if column.name not in known]
        notes = [f"{', '.join(unused)}: left out, as the known items have no such attribute"] if unused else []
        return Typed(table, _known_attributes(table, like), names, split, table.notes + notes)
    read = {column: one for column in table.without(uses).columns if (one := read_attribute(table, column, max_levels))}
    found = dict(zip(read, in_units([*read.values()]), strict=True))
    readings = defaultdict(list)
    for column in table.columns:
        constant = "the same for every item, left out" if column.cells[0] else "empty, left out"
        reading = found[column].attribute.summary if column in found else uses.get(column, constant)
        if column in found and not keep_all and might_be_id(column):
            reading += " (if it is an id, give --columns ignore=COLUMN)"
        readings[reading].append(column.heading or "the unnamed first column")
    notes = [f"{listed(some, len(some) if 'left out' in how else 12)}: {how}" for how, some in readings.items()]
    return Typed(table, [*found.values()], names, split, table.notes + notes)


def _known_attributes(table: Table, like: Items) -> list[Encoded]:
    columns = {column.name: column for column in table.columns}
    if missing := [name for name in like.attributes if column_name(name) not in columns]:
        raise InputError(f"{table.path} lacks columns that the known items have: {listed(missing)}")
    return [read_known_attribute(table, columns[column_name(one.name)], one) for one in like.schema]


def encode_array(table: Table, values: np.ndarray, like: Items | None) -> RawItems:
    """Whole numbers are values of attributes, as in EGG. Real numbers are features as they are."""
    check_size(table.path, *values.shape)
    if like:
        return _encode_array_like(table, values, like)
    names, first = [f"a{place}" for place in range(values.shape[1])], values[:, 0].astype(np.float64)
    if len(names) > 1 and np.isfinite(first).all() and (first % 1 == 0).all() and counts_up([*map(int, first)]):
        table = replace(table, columns=[Column("a0", [str(int(one)) for one in first], role="name"), *table.columns])
        names, values = names[1:], values[:, 1:]
        table.notes.append("a0: it counts the items, so it is an id, left out")
    labels = replace(type_columns(table), notes=[*table.notes])
    are_flags = ((values == 0) | (values == 1)).all(0)
    if values.dtype.kind in "iu" and not are_flags.all() and len(np.unique(values)) <= _MAX_ARRAY_LEVELS:
        columns = [one if one.is_yes_or_no else replace(one, role="category") for one in _columns(names, values)]
        typed = type_columns(replace(table, columns=columns), keep_all=True)
        return replace(typed, names=labels.names, split=labels.split).encode()
    labels.notes.append(f"{len(names):,} features")
    schema = tuple(Attribute(name, "flag" if yes else "number") for name, yes in zip(names, are_flags, strict=True))
    return RawItems(labels.with_vectors(values, schema), dict(zip(names, values.T, strict=True)), values)


def _encode_array_like(table: Table, values: np.ndarray, like: Items) -> RawItems:
    """A row has a value for each attribute, or a number for each feature, or is laid out as the known array was."""
    labels, width = replace(type_columns(table), notes=[*table.notes]), values.shape[1]
    if width == len(like.features) > len(like.schema):
        return RawItems(labels.with_vectors(values, like.schema))
    if width != len(like.schema):
        places = {f"a{place}": place for place in range(width)}
        if f"a{width - 1}" not in like.attributes or not {*like.attributes} <= {*places}:
            known = f"{len(like.schema)} attributes in {len(like.features)} features"
            raise InputError(f"{table.path} has {width} numbers for each item, but the known items have {known}")
        values = values[:, [places[name] for name in like.attributes]]
    if len(like.features) == len(like.schema):
        values = np.stack([*map(Attribute.encode, like.schema, values.T)], axis=1)
        return RawItems(labels.with_vectors(values, like.schema))
    attributes = _known_attributes(replace(table, columns=_columns([*like.attributes], values)), like)
    return replace(labels, attributes=attributes).encode()


def _columns(names: list[str], values: np.ndarray) -> list[Column]:
    levels, places = np.unique(values.T, return_inverse=True)
    cells = np.array([*map(str, levels.tolist())], dtype=object)[places.reshape(len(names), -1)]
    return [Column(name, some.tolist(), "number") for name, some in zip(names, cells, strict=True)]


def check_size(path: str, n_items: int, n_features: int, cause: str = "") -> None:
    counts = {
        "items": (n_items, MAX_ITEMS),
        f"features{cause}": (n_features, MAX_FEATURES),
        "items times features": (n_items * n_features, MAX_NUMBERS),
    }
    for what, (count, limit) in counts.items():
        if count > limit:
            raise InputError(f"{path} has {count:,} {what}, and the limit is {limit:,}")
