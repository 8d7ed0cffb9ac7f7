"""What each column of a user's table is: a name, a split, or an attribute of some kind."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import torch

from egg_icc.data.items import Items
from egg_icc.data.numbers import is_number
from egg_icc.data.tables import Table, column_name, truth
from egg_icc.errors import InputError

MAX_LEVELS = 10
"""Whole numbers with more values than this are a quantity, not categories."""

_MIN_ROWS_FOR_AN_ID = 10
_NAME_COLUMNS = ("name", "item", "item_name", "concept", "word")
_ID_COLUMNS = re.compile(r"|#|id|uuid|index|idx|row|unnamed:_\d+|\.\.\.1")
_MAYBE_ID_COLUMNS = re.compile(r"id_.*|.*_id|(item|object|concept|image|row)id|key|no\.?|nr\.?")
_TOTALS = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_KINDS = ("category", "number", "ignore")
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "?", "-", "–", "inf", "-inf"}
_QUANTITY = re.compile(r"[-+]?[$€£]\s*[-+]?[\d.,]+|[-+]?[\d.,]+\s*[%$€£]")
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True, eq=False)
class Attribute:
    """One attribute of every item: indices into `features` if it has several, else the feature's own values."""

    name: str
    features: list[str]
    values: np.ndarray

    def vectors(self) -> torch.Tensor:
        """Float `[n, len(features)]`."""
        column = torch.from_numpy(self.values)[:, None]
        if len(self.features) == 1:
            return column.float()
        return torch.zeros(len(column), len(self.features)).scatter_(1, column, 1.0)


def read_attributes(table: Table, max_levels: int = MAX_LEVELS) -> tuple[list[Attribute], list[str]]:
    """A table's attributes, and a note on how each column was read."""
    _refuse_totals(table)
    attributes: dict[str, Attribute] = {}
    readings: dict[str, list[str]] = {}
    for column in table.columns:
        attribute, reading = _read_column(table, column, max_levels)
        readings.setdefault(reading, []).append(column or "the unnamed first column")
        if attribute and attributes.setdefault(attribute.name, attribute) is not attribute:
            raise InputError(f"{table.path}: two columns are called {attribute.name!r}")
    notes = [f"{listed(columns, 12)}: {reading}" for reading, columns in readings.items()]
    if not attributes:
        raise InputError(f"{table.path} has no attribute columns ({'; '.join(notes)})")
    return [*attributes.values()], notes


def read_attributes_like(table: Table, like: Items) -> tuple[list[Attribute], list[str]]:
    """The attributes of `like`, found by name and encoded as they were. Their features' names say how."""
    _refuse_totals(table)
    columns = {_declared(column)[0]: column for column in table.columns}
    if missing := [name for name in like.attributes if column_name(name) not in columns]:
        raise InputError(f"{table.path} lacks columns that the known items have: {listed(missing)}")
    binary = ((like.vectors == 0) | (like.vectors == 1)).all(dim=0).tolist()
    attributes, start = [], 0
    for name, width in like.attributes.items():
        column, features = columns.pop(column_name(name)), like.features[start : start + width]
        if width > 1:
            values = _indices(table, column, [_category(feature.removeprefix(f"{name}=")) for feature in features])
        elif binary[start]:
            values = np.array(table.booleans(column), dtype=np.float32)
        else:
            values = np.array(table.numbers(column)) / float(features[0].removeprefix(name).removeprefix("/") or 1)
        attributes.append(Attribute(name, features, values))
        start += width
    unused = [column for column in columns.values() if column not in (_naming_column(table), "split", "")]
    return attributes, [f"{listed(unused)}: left out, as the known items have no such attribute"] if unused else []


def read_names(table: Table) -> list[str]:
    """Each item's name: from the name column, else from an id column, else its number."""
    column = _naming_column(table)
    cells = [""] * len(table) if column is None else table[column]
    return [cell or f"item {number}" for number, cell in enumerate(cells, 1)]


def read_split(table: Table) -> list[str] | None:
    """`train`, `val` or `test` for each item, if there is a `split` column."""
    if "split" not in table:
        return None
    for row, cell in enumerate(table["split"]):
        if cell.casefold() not in _SPLITS:
            raise table.error(row, f"the split is {cell!r}; write train, val or test")
    return [_SPLITS[cell.casefold()] for cell in table["split"]]


def listed(names: Sequence[str], most: int = 6) -> str:
    """A list that stays short enough to read."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _refuse_totals(table: Table) -> None:
    first = next(iter(table.columns.values()), [""])
    if _TOTALS.fullmatch(first[-1]) and first.count(first[-1]) == 1:
        raise table.error(-1, f"{first[-1]!r} looks like a row of totals, not an item; remove it")


def _read_column(table: Table, column: str, max_levels: int) -> tuple[Attribute | None, str]:
    name, kind = _declared(column)
    if kind == "ignore":
        return None, "left out"
    if column == "split":
        return None, "the split"
    if column in _NAME_COLUMNS and column == _naming_column(table):
        return None, "the items' names"
    if _is_id(table, column):
        return None, "an id, left out (to keep it, end its header in :category or :number)"

    cells = table[column]
    distinct = dict.fromkeys(cells)
    if not any(distinct):
        return None, "empty, left out"
    if "" in distinct:
        raise table.error(cells.index(""), f"column {name!r} is empty; fill it in, or call the column {name}:ignore")
    if not kind and all(truth(cell) is not None for cell in distinct):
        return Attribute(name, [name], np.array(table.booleans(column), dtype=np.float32)), "0/1, one feature"
    if kind == "category" or not (kind or _is_numeric(table, column)):
        return _as_categories(table, column, sorted({*map(_category, distinct)}, key=_natural))
    numbers = np.array(table.numbers(column))
    levels = np.unique(numbers)
    few = 1 < len(levels) <= max_levels and len(levels) <= len(numbers) / 2
    if not kind and few and all(re.fullmatch(r"-?\d+", _category(cell)) for cell in distinct):
        return _as_categories(table, column, [str(int(level)) for level in levels])
    return _as_number(name, numbers)


def _as_categories(table: Table, column: str, levels: list[str]) -> tuple[Attribute | None, str]:
    name = _declared(column)[0]
    if len(levels) == 1:
        return None, "the same for every item, left out"
    attribute = Attribute(name, [f"{name}={level}" for level in levels], _indices(table, column, levels))
    return attribute, f"{len(levels)} categories ({listed(levels)})"


def _as_number(name: str, numbers: np.ndarray) -> tuple[Attribute, str]:
    """Beside features of 0 and 1, one in the thousands would drown the rest. So it is scaled, and its name says so."""
    largest = np.abs(numbers).max()
    if largest <= 10:
        return Attribute(name, [name], numbers), "a number"
    scale = 10.0 ** math.floor(math.log10(largest))
    return Attribute(name, [f"{name}/{scale:g}"], numbers / scale), f"a number, divided by {scale:g}"


def _is_numeric(table: Table, column: str) -> bool:
    """Whether a column holds numbers. One stray word must not turn a quantity into categories unnoticed."""
    cells = table[column]
    words = {cell for cell in set(cells) if not is_number(cell)}
    if not words:
        return True
    n_words = sum(cell in words for cell in cells)
    gaps = n_words < len(cells) and all(word.casefold() in _MISSING for word in words)
    if gaps or n_words <= len(cells) / 2 or all(map(_QUANTITY.fullmatch, words)):
        row = next(row for row, cell in enumerate(cells) if cell in words)
        advice = f"write a plain number, or call the column {column}:category"
        raise table.error(row, f"column {column!r} looks numeric but holds {cells[row][:60]!r}; {advice}")
    return False


def _indices(table: Table, column: str, levels: list[str]) -> np.ndarray:
    cells, places = table[column], {level: place for place, level in enumerate(levels)}
    found = {cell: places.get(_category(cell)) for cell in dict.fromkeys(cells)}
    for cell, place in found.items():
        if place is None:
            raise table.error(cells.index(cell), f"{column} is {cell!r}, but its known values are {listed(levels, 12)}")
    return np.array([found[cell] for cell in cells], dtype=np.int64)


def _category(cell: str) -> str:
    """One spelling for each value: `Dark  Red` is `dark red`, and `3.0` is `3`."""
    whole = re.fullmatch(r"([-+−]?[0-9]{1,15})(?:[.,]0{0,2})?", cell)
    return str(int(whole[1].replace("−", "-"))) if whole else " ".join(normalize("NFKC", cell).casefold().split())


def _natural(level: str) -> tuple[float, str]:
    return (int(level) if re.fullmatch(r"-?[0-9]{1,15}", level) else math.inf, level)


def _declared(column: str) -> tuple[str, str]:
    """A column's name, and the kind that its header gives it, as in `legs:number`."""
    name, _, kind = (part.strip("_") for part in column.rpartition(":"))
    return (name, kind) if name and kind in _KINDS else (column, "")


def _naming_column(table: Table) -> str | None:
    named = (column for column in _NAME_COLUMNS if column in table and _can_name(column, table[column]))
    ids = sorted((c for c in table.columns if _is_id(table, c)), key=lambda column: is_number(table[column][0]))
    return next(named, ids[0] if ids else None)


def _can_name(column: str, cells: list[str]) -> bool:
    """A column `word` or `concept` with few values is an attribute like any other."""
    return "name" in column or column == "item" or len(set(cells)) > len(cells) / 2


def _is_id(table: Table, column: str) -> bool:
    """An id is known by its header, by text that hardly ever repeats, or by counting up."""
    cells = table[column]
    if _ID_COLUMNS.fullmatch(column):
        return True
    if _declared(column)[1] or len(distinct := set(cells)) < 0.9 * len(cells):
        return False
    if _MAYBE_ID_COLUMNS.fullmatch(column):
        return True
    if len(cells) < _MIN_ROWS_FOR_AN_ID:
        return False
    if all(re.fullmatch(r"[0-9]{1,15}", cell) for cell in distinct):
        return len(distinct) == len(cells) == max(map(int, distinct)) - min(map(int, distinct)) + 1
    return not any(is_number(cell) or _QUANTITY.fullmatch(cell) for cell in cells[:_MIN_ROWS_FOR_AN_ID])
