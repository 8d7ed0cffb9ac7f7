"""Items from a user's own file."""

import os
import re
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from egg_icc.data.items import Items
from egg_icc.data.readers.arrays import Matrix, read_array
from egg_icc.data.readers.columns import (
    Attribute,
    read_attributes,
    read_attributes_like,
    read_names,
)
from egg_icc.data.readers.headers import KINDS, ROWS_TO_LOOK_AT, column_name
from egg_icc.data.readers.ids import counts_up, is_id
from egg_icc.data.readers.lists import parse_lists
from egg_icc.data.readers.options import Columns, Reading
from egg_icc.data.readers.packed import table_text
from egg_icc.data.readers.parts import read_split, with_named_split
from egg_icc.data.readers.reshaping import from_long, long_columns, spread_lists
from egg_icc.data.readers.tables import Table, parse_table
from egg_icc.data.scales import RawItems, on_scale, scale_notes
from egg_icc.data.splits import leak_warning, split_items
from egg_icc.errors import InputError

MAX_ITEMS = 1_000_000
MAX_FEATURES = 20_000
MAX_NUMBERS = 250_000_000
"""Items times features: 1 GB as floats."""

_ROLES = ("name", "split", "feature", "value", *KINDS)
_CONTEXT_SIZE = 5
_MAX_LIST_LEVELS = 100
_OTHER_COLUMNS = 3  # a name, an id and a split are no features


def read_items(
    path: str | os.PathLike[str],
    like: Items | None = None,
    *,
    columns: Columns = None,
    encoding: str | None = None,
    standardise: bool = True,
    data_seed: int = 0,
) -> Items:
    """Read a table (CSV, TSV, `.xlsx` or Parquet), a `.npy` or `.npz` array, or one of EGG's attribute lists.

    The result's `notes` say how each column was read, and `columns` overrules that, as in `"name=word ignore=notes"`.
    With `like`, the file's items get the features of those known items, so that agents can speak about the new ones.
    Numbers are scaled as `--dataset` scales them: by the training items, which `split` then names. If the file gives
    no split, `data_seed` draws it. Without `standardise`, nothing is fitted.
    """
    raw = read_raw_items(path, like, columns=columns, encoding=encoding)
    if not (standardise and raw.numbers):
        return raw.items
    try:
        splits = split_items(raw.scaled(), data_seed, _CONTEXT_SIZE, together=True)
        parts = np.array(splits.parts)[splits.rows.argsort()].tolist()
    except InputError:  # too few to play on
        parts = raw.items.split or ["train"] * len(raw.items)
    training = np.flatnonzero(np.array(parts) == "train")
    items = raw.scaled(training) if len(training) else raw.items
    notes = scale_notes(items, len(training))
    return replace(items, split=parts, notes=[*items.notes, *notes]) if notes else items


def read_raw_items(
    path: str | os.PathLike[str], like: Items | None = None, *, columns: Columns = None, encoding: str | None = None
) -> RawItems:
    path, reading = os.fspath(path), Reading.of(columns, encoding, _ROLES)
    if path.lower().endswith((".npy", ".npz")):
        if reading.columns:
            raise InputError(f"--columns is for a table with a header, and {path} is an array")
        raw = from_matrix(read_array(path), path, like)
    else:
        text = table_text(path, reading)
        _check_outline(text, path)
        lists = None if reading.named else parse_lists(text, path)
        if lists:
            raw = from_matrix(lists, path, like)
        else:
            raw = _from_table(parse_table(text, path, (), reading), like, reading)
    items = raw.standardised()
    items.notes.extend(reading.describe())
    if repeats := len(items) - len({row.tobytes() for row in items.vectors.numpy()}):
        items.notes.append(f"{repeats:,} of {len(items):,} items have the same features as an earlier one")
    if repeats and items.split and (warning := leak_warning(items.vectors, items.split)):
        items.notes.append(warning)
    return raw


def _from_table(table: Table, like: Items | None, reading: Reading) -> RawItems:
    notes: list[str] = []
    table = with_named_split(table, reading.theirs("split"))
    if long := long_columns(table, like, said=bool(reading.theirs("feature"))):
        table, notes = from_long(table, *long, like)
    table = spread_lists(table, like, partial(is_id, table))
    _check_size(table.path, len(table), len(table.columns) - _OTHER_COLUMNS)
    attributes, readings = read_attributes(table) if like is None else read_attributes_like(table, like)
    return assemble(table, attributes, notes + readings)


def assemble(table: Table, attributes: list[Attribute], notes: list[str]) -> RawItems:
    features = [feature for attribute in attributes for feature in attribute.features]
    widest = max(attributes, key=lambda attribute: len(attribute.features))
    cause = f" ({widest.name} alone has {len(widest.features):,} categories)" if len(widest.features) > 1 else ""
    _check_size(table.path, len(table), len(features), cause)
    vectors = torch.empty(len(table), len(features))
    widths = {attribute.name: len(attribute.features) for attribute in attributes}
    for block, attribute in zip(vectors.split([*widths.values()], dim=1), attributes, strict=True):
        block.copy_(attribute.vectors())
    items = _checked(table, Items(vectors, read_names(table), features, widths, read_split(table), notes))
    return RawItems(items, {one.name: one.numbers for one in attributes if one.numbers is not None})


def from_matrix(matrix: Matrix, path: str, like: Items | None) -> RawItems:
    _check_size(path, *matrix.values.shape)
    unit = "row" if matrix.lines is None else "line"
    table = Table(path, matrix.labels, matrix.lines or [*range(1, len(matrix.values) + 1)], unit=unit)
    raw = _read_numbers(table, matrix.values) if like is None else _read_numbers_like(table, matrix.values, like)
    raw.items.notes[:0] = matrix.notes
    return raw


def _read_numbers(table: Table, values: np.ndarray) -> RawItems:
    """Whole numbers are values of attributes, as in EGG. Real numbers are features as they are."""
    names, notes, first = [f"a{place}" for place in range(values.shape[1])], [], values[:, 0].astype(np.float64)
    if len(names) > 1 and np.isfinite(first).all() and (first % 1 == 0).all() and counts_up([*map(int, first)]):
        table = replace(table, columns={"name": [str(int(number)) for number in first], **table.columns})
        names, values, notes = names[1:], values[:, 1:], ["a0: it counts the items, so it is an id, left out"]
    if values.dtype.kind in "iu" and not np.isin(values, (0, 1)).all() and len(np.unique(values)) <= _MAX_LIST_LEVELS:
        binary = [np.isin(column, (0, 1)).all() for column in values.T]
        headers = [name if is_binary else f"{name}:category" for name, is_binary in zip(names, binary, strict=True)]
        attributes, readings = read_attributes(_with_columns(table, headers, values))
        return assemble(table, attributes, [*notes, *(note.replace(":category", "") for note in readings)])
    raw = _as_they_are(table, values, names, dict.fromkeys(names, 1), [*notes, f"{len(names):,} features"])
    return RawItems(raw.items, dict(zip(names, values.T, strict=True)), values)


def _scaled(values: np.ndarray, names: list[str], features: list[str]) -> np.ndarray:
    if names == features:
        return values
    return np.stack(
        [
            on_scale(name, feature, column.astype(np.float64))
            for name, feature, column in zip(names, features, values.T, strict=True)
        ],
        1,
    )


def _read_numbers_like(table: Table, values: np.ndarray, like: Items) -> RawItems:
    """A row has a value for each attribute, or a number for each feature, or is laid out as the known array was."""
    width, places = values.shape[1], {f"a{place}": place for place in range(values.shape[1])}
    if width == len(like.features) > len(like.attributes):
        return _as_they_are(table, values, like.features, like.attributes, [])
    if width != len(like.attributes):
        if f"a{width - 1}" not in like.attributes or not set(like.attributes) <= set(places):
            known = f"{len(like.attributes)} attributes in {len(like.features)} features"
            raise InputError(f"{table.path} has {width} numbers for each item, but the known items have {known}")
        values = values[:, [places[name] for name in like.attributes]]
    if len(like.features) == len(like.attributes):
        return _as_they_are(
            table, _scaled(values, [*like.attributes], like.features), like.features, like.attributes, []
        )
    attributes, _ = read_attributes_like(_with_columns(table, [*map(column_name, like.attributes)], values), like)
    return assemble(table, attributes, [])


def _as_they_are(
    table: Table, values: np.ndarray, features: list[str], widths: dict[str, int], notes: list[str]
) -> RawItems:
    with np.errstate(over="ignore"):
        vectors = torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))
    return RawItems(_checked(table, Items(vectors, read_names(table), features, widths, read_split(table), notes)))


def _with_columns(table: Table, headers: list[str], values: np.ndarray) -> Table:
    columns = {}
    for header, column in zip(headers, values.T, strict=True):
        levels, places = np.unique(column, return_inverse=True)
        columns[header] = np.array([*map(str, levels.tolist())], dtype=object)[places].tolist()
    return replace(table, columns=columns)


def _checked(table: Table, items: Items) -> Items:
    finite = np.isfinite(items.vectors.numpy())
    if not finite.all():
        row, column = divmod(int(finite.argmin()), finite.shape[1])
        raise table.error(row, f"{items.features[column]} is NaN, infinite or too large")
    return items


def _check_outline(text: str, path: str) -> None:
    """Refuse what is plainly too long or too wide before it is parsed, which would take far longer."""
    unquoted = re.sub(r'"[^"]*"', "x", text)
    if unquoted.count("\n") > MAX_ITEMS:
        n_rows = len(re.findall(r"^[^\w\n#]*\w", unquoted, re.MULTILINE))
        if n_rows > MAX_ITEMS + ROWS_TO_LOOK_AT:  # a header and titles are no items
            raise InputError(f"{path} has {n_rows:,} rows, and the limit is {MAX_ITEMS:,} items")
    last = unquoted.rstrip().rpartition("\n")[2]
    delimiter = next((delimiter for delimiter in "\t;|," if delimiter in last), None)
    width = sum(bool(cell.strip()) for cell in last.split(delimiter))
    if width > MAX_FEATURES + _OTHER_COLUMNS:
        raise InputError(f"{path} has {width:,} columns, and the limit is {MAX_FEATURES:,} features")


def _check_size(path: str, n_items: int, n_features: int, cause: str = "") -> None:
    counts = {
        "items": (n_items, MAX_ITEMS),
        f"features{cause}": (n_features, MAX_FEATURES),
        "items times features": (n_items * n_features, MAX_NUMBERS),
    }
    for what, (count, limit) in counts.items():
        if count > limit:
            raise InputError(f"{path} has {count:,} {what}, and the limit is {limit:,}")
