"""A column as an attribute: yes or no, categories, or a number."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from egg_icc.data.readers.cells import MISSING, NOT_AVAILABLE, WITH_A_UNIT, truth, whole_number
from egg_icc.data.readers.roles import CODES
from egg_icc.data.readers.tables import Column, Table
from egg_icc.data.readers.text import folded, listed
from egg_icc.data.scales import in_units, on_scale

_BINARY = "0/1, one feature"


@dataclass(frozen=True, eq=False)
class Attribute:
    """One attribute of every item: indices into `features` if it has several, else the feature's own values."""

    name: str
    features: list[str]
    values: np.ndarray
    numbers: np.ndarray | None = None
    """If it is a quantity, its values in the source."""


def read_attribute(table: Table, column: Column, max_levels: int) -> tuple[Attribute | None, str]:
    """With a note on how it was read. Whole numbers with more than `max_levels` values are a quantity."""
    name, kind = column.name, column.role if column.role in ("category", "exact", "number") else ""
    if not any(column.distinct):
        return None, "empty, left out"
    if not kind and column.is_ticks:
        return Attribute(name, [name], np.array([*map(bool, column.cells)])), _BINARY
    table.refuse(column, "".__eq__, "", f"fill it in, or give --columns ignore={name}")
    if not kind and column.is_yes_or_no:
        advice = f"fill it in, or give --columns category={name}"
        table.refuse(column, lambda cell: truth(cell) is None, "is yes or no, but holds {}", advice)
        return Attribute(name, [name], np.array(table.booleans(column))), _BINARY
    if kind == "number" or not (kind or CODES.fullmatch(name) or _holds_words(table, column)):
        numbers = np.array(table.numbers(column))
        n_levels = len(np.unique(numbers))
        few = 1 < n_levels <= min(max_levels, len(numbers) / 2)
        if kind or not few or any(whole_number(cell) is None for cell in column.distinct):
            return _quantity(name, numbers)
    elif not kind:
        advice = f"fill it in, or give --columns ignore={name}, or category={name} if that is a value"
        table.refuse(column, NOT_AVAILABLE.__contains__, "is empty ({})", advice)
    exact = kind == "exact" or (not kind and _case_counts(column))
    levels = sorted({cell if exact else _category(column, cell) for cell in column.distinct}, key=_natural_order)
    if len(levels) == 1:
        return None, "the same for every item, left out"
    attribute = Attribute(name, [f"{name}={level}" for level in levels], _indices(table, column, levels))
    return attribute, f"{len(levels)} categories ({listed(levels)})"


def read_known_attribute(table: Table, column: Column, name: str, features: list[str], is_binary: bool) -> Attribute:
    """Encoded as it was for other items. The names of its features say how."""
    if len(features) > 1:
        values = _indices(table, column, [feature.removeprefix(f"{name}=") for feature in features])
    elif is_binary and features[0] == name and column.role != "number":
        values = np.array([*map(bool, column.cells)] if column.is_ticks else table.booleans(column))
    else:
        values = on_scale(name, features[0], np.array(table.numbers(column)))
    return Attribute(name, features, values)


def _quantity(name: str, numbers: np.ndarray) -> tuple[Attribute, str]:
    if np.isin(numbers, (0, 1)).all():
        return Attribute(name, [name], numbers), _BINARY
    feature = in_units(name, numbers)
    unit = "" if feature == name else f", divided by {feature.rpartition('/')[2]}"
    return Attribute(name, [feature], on_scale(name, feature, numbers), numbers), f"a number{unit}"


def _holds_words(table: Table, column: Column) -> bool:
    """One stray word must not turn a quantity into categories unnoticed."""
    words = column.non_numbers
    n_words = sum(column.distinct[word] for word in words)
    are_gaps = n_words < len(table) and all(word.casefold() in MISSING for word in words)
    if are_gaps or n_words <= len(table) / 2 or all(map(WITH_A_UNIT.fullmatch, words)):
        advice = f"write a plain number, or give --columns category={column.name}"
        table.refuse(column, words.__contains__, "looks numeric but holds {}", advice)
    return bool(words)


def _case_counts(column: Column) -> bool:
    """`Red` and `red` are one value, but the short codes `AA`, `Aa` and `aa` are three."""
    spellings = Counter(cell.casefold() for cell in column.distinct if len(cell) == 2)
    return spellings.total() == len(column.distinct) and max(spellings.values()) >= min(3, max(spellings.total(), 2))


def _indices(table: Table, column: Column, levels: list[str]) -> np.ndarray:
    places = {level: place for place, level in enumerate(levels)}
    found = {cell: places.get(cell, places.get(_category(column, cell))) for cell in column.distinct}
    if unknown := [cell for cell, place in found.items() if place is None]:
        cause = f"{column.name} is {unknown[0]!r}, but its known values are {listed(levels, 12)}"
        raise table.error(column.cells.index(unknown[0]), cause)
    return np.array([found[cell] for cell in column.cells], dtype=np.int64)


def _category(column: Column, cell: str) -> str:
    """One spelling for each value: `Dark  Red.` is `dark red`, and the number `3.0` is `3`."""
    whole = None if column.type == "text" else whole_number(cell)
    return folded(" ".join(normalize("NFKC", cell).split())) if whole is None else str(whole)


def _natural_order(level: str) -> tuple[float, str]:
    return int(level) if re.fullmatch(r"-?[0-9]{1,15}", level) else math.inf, level
