"""A column as an attribute: yes or no, categories, or a number."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from shlex import quote
from unicodedata import normalize

import numpy as np

from egg_icc.data.attribute import Attribute, Encoded
from egg_icc.data.readers.cells import MISSING, WITH_A_UNIT, truth, whole_number
from egg_icc.data.readers.roles import CODES
from egg_icc.data.readers.tables import Column, Table
from egg_icc.data.readers.text import folded, listed, usual_spellings


def read_attribute(table: Table, column: Column, max_levels: int) -> Encoded | None:
    """None if it tells no items apart. Whole numbers with more than `max_levels` values are a quantity."""
    name = quote(column.name)
    kind = column.role if column.role in ("category", "exact", "number") else ""
    flag = Attribute(column.heading, "flag", member_of=column.member_of)
    if not any(column.distinct):
        return None
    if not kind and column.is_ticks:
        return Encoded(flag, np.array([*map(bool, column.cells)]))
    table.refuse(column, "".__eq__, "", f"fill it in, or give --columns ignore={name}")
    if not kind and column.is_yes_or_no:
        advice = f"fill it in, or give --columns category={name}"
        table.refuse(column, lambda cell: truth(cell) is None, "is yes or no, but holds {}", advice)
        return Encoded(flag, np.array(table.booleans(column)))
    if kind == "number" or not (kind or CODES.fullmatch(column.name) or _holds_words(table, column)):
        numbers = np.array(table.numbers(column))
        few = 1 < len(np.unique(numbers)) <= min(max_levels, len(numbers) / 2)
        if kind or not few or any(whole_number(cell) is None for cell in column.distinct):
            return Encoded(flag if np.isin(numbers, (0, 1)).all() else Attribute(column.heading, "number"), numbers)
    elif not kind:
        advice = f"fill it in, or give --columns ignore={name}, or category={name} if that is a value"
        table.refuse(column, table.is_blank, "is empty ({})", advice)
    values = _categories(column, exact=kind == "exact" or (not kind and _case_counts(column)))
    if len(values) == 1:
        return None
    return Encoded(Attribute(column.heading, "category", tuple(values)), _indices(table, column, values))


def read_known_attribute(table: Table, column: Column, attribute: Attribute) -> Encoded:
    if attribute.kind == "category":
        return Encoded(attribute, _indices(table, column, attribute.values))
    if attribute.kind == "flag" and column.role != "number":
        return Encoded(attribute, np.array([*map(bool, column.cells)] if column.is_ticks else table.booleans(column)))
    return Encoded(attribute, np.array(table.numbers(column)))


def _holds_words(table: Table, column: Column) -> bool:
    """One stray word must not turn a quantity into categories unnoticed."""
    words = column.non_numbers
    n_words = sum(column.distinct[word] for word in words)
    are_gaps = n_words < len(table) and all(word.casefold() in MISSING for word in words)
    if are_gaps or n_words <= len(table) / 2 or all(map(WITH_A_UNIT.fullmatch, words)):
        advice = f"write a plain number, or give --columns {'ignore' if are_gaps else 'category'}={quote(column.name)}"
        table.refuse(column, words.__contains__, "looks numeric but holds {}", advice)
    return bool(words)


def _case_counts(column: Column) -> bool:
    """`Red` and `red` are one value, but the short codes `AA`, `Aa` and `aa` are three."""
    spellings = Counter(cell.casefold() for cell in column.distinct if len(cell) == 2)
    return spellings.total() == len(column.distinct) and max(spellings.values()) >= min(3, max(spellings.total(), 2))


def _categories(column: Column, exact: bool) -> list[str]:
    """Each value in its commonest spelling. No spelling changes their order."""
    if exact:
        return sorted(column.distinct, key=_natural_order)
    plain = {cell: _plain(column, cell) for cell in column.distinct}
    spelt = usual_spellings(map(plain.__getitem__, column.cells), _category_key)
    return sorted({*spelt.values()}, key=lambda value: _natural_order(_category_key(value)))


def _indices(table: Table, column: Column, values: Sequence[str]) -> np.ndarray:
    exact = {value: place for place, value in enumerate(values)}
    alike = {_category_key(value): place for value, place in exact.items()}
    found = {cell: exact.get(cell, alike.get(_category_key(_plain(column, cell)))) for cell in column.distinct}
    if unknown := [cell for cell, place in found.items() if place is None]:
        cause = f"{column.heading} is {unknown[0]!r}, but its known values are {listed(values, 12)}"
        raise table.error(column.cells.index(unknown[0]), cause)
    return np.array([found[cell] for cell in column.cells], dtype=np.int64)


def _plain(column: Column, cell: str) -> str:
    """The number `3.0` is the category `3`."""
    whole = None if column.type == "text" else whole_number(cell)
    return cell if whole is None else str(whole)


def _category_key(value: str) -> str:
    """The same for `Dark  Red.` and `dark red`."""
    return folded(" ".join(normalize("NFKC", value).split()))


def _natural_order(level: str) -> tuple[float, str]:
    return int(level) if re.fullmatch(r"-?[0-9]{1,15}", level) else math.inf, level
