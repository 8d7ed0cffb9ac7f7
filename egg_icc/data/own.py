"""Items from a user's own file."""

import os
from dataclasses import replace

import numpy as np
import torch

from egg_icc.data.arrays import Matrix, parse_lists, read_array
from egg_icc.data.columns import Attribute, read_attributes, read_attributes_like, read_names, read_split
from egg_icc.data.items import Items
from egg_icc.data.tables import Table, column_name, parse_table
from egg_icc.data.text import read_text
from egg_icc.errors import InputError

MAX_ITEMS = 1_000_000
MAX_FEATURES = 20_000
MAX_NUMBERS = 250_000_000
"""Items times features: 1 GB as floats."""

_MAX_LIST_LEVELS = 100


def read_items(path: str | os.PathLike[str], like: Items | None = None) -> Items:
    """Read a CSV or TSV table, a `.npy` or `.npz` array, or one of EGG's attribute lists.

    The result's `notes` say how each column was read. With `like`, the file's items get the features of those known
    items, so that agents trained on them can speak about the new ones.
    """
    path = os.fspath(path)
    if path.lower().endswith((".npy", ".npz")):
        items = _from_matrix(read_array(path), path, like)
    else:
        text = read_text(path)
        lists = None if path.lower().endswith((".csv", ".tsv")) else parse_lists(text, path)
        items = _from_table(parse_table(text, path), like) if lists is None else _from_matrix(lists, path, like)
    if repeats := len(items) - len({row.tobytes() for row in items.vectors.numpy()}):
        items.notes.append(f"{repeats:,} of {len(items):,} items have the same features as an earlier one")
    return items


def _from_table(table: Table, like: Items | None) -> Items:
    _check_size(table.path, len(table), len(table.columns) - 3)  # a name, an id and a split are no features
    return _assemble(table, *(read_attributes(table) if like is None else read_attributes_like(table, like)))


def _assemble(table: Table, attributes: list[Attribute], notes: list[str]) -> Items:
    features = [feature for attribute in attributes for feature in attribute.features]
    widest = max(attributes, key=lambda attribute: len(attribute.features))
    cause = f" ({widest.name} alone has {len(widest.features):,} categories)" if len(widest.features) > 1 else ""
    _check_size(table.path, len(table), len(features), cause)
    vectors = torch.empty(len(table), len(features))
    widths = {attribute.name: len(attribute.features) for attribute in attributes}
    for block, attribute in zip(vectors.split([*widths.values()], dim=1), attributes, strict=True):
        block.copy_(attribute.vectors())
    return _checked(table, Items(vectors, read_names(table), features, widths, read_split(table), notes))


def _from_matrix(matrix: Matrix, path: str, like: Items | None) -> Items:
    """Whole numbers are values of attributes, as in EGG. Real numbers are features as they are."""
    values = matrix.values
    n_items, width = values.shape
    _check_size(path, n_items, width)
    unit = "row" if matrix.lines is None else "line"
    table = Table(path, matrix.labels, matrix.lines or [*range(1, n_items + 1)], unit=unit)
    names = [f"a{place}" for place in range(width)]

    if like is None and values.dtype.kind in "iu" and not np.isin(values, (0, 1)).all():
        levels = [np.unique(column) for column in values.T]
        if max(map(len, levels)) <= _MAX_LIST_LEVELS:
            headers = [n if {*found} <= {0, 1} else f"{n}:category" for n, found in zip(names, levels, strict=True)]
            attributes, notes = read_attributes(_with_columns(table, headers, values))
            return _assemble(table, attributes, [*matrix.notes, *(note.replace(":category", "") for note in notes)])
    if like is not None and width != len(like.features):
        if width != len(like.attributes):
            known = f"{len(like.attributes)} attributes in {len(like.features)} features"
            raise InputError(f"{path} has {width} numbers for each item, but the known items have {known}")
        headers = [*map(column_name, like.attributes)]
        attributes, _ = read_attributes_like(_with_columns(table, headers, values), like)
        return _assemble(table, attributes, matrix.notes)

    with np.errstate(over="ignore"):
        vectors = torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))
    features, widths = (names, dict.fromkeys(names, 1)) if like is None else (like.features, like.attributes)
    notes = [*matrix.notes, f"{width:,} features, used as they are"]
    return _checked(table, Items(vectors, read_names(table), features, widths, read_split(table), notes))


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


def _check_size(path: str, n_items: int, n_features: int, cause: str = "") -> None:
    counts = {
        "items": (n_items, MAX_ITEMS),
        f"features{cause}": (n_features, MAX_FEATURES),
        "items times features": (n_items * n_features, MAX_NUMBERS),
    }
    for what, (count, limit) in counts.items():
        if count > limit:
            raise InputError(f"{path} has {count:,} {what}, and the limit is {limit:,}")
