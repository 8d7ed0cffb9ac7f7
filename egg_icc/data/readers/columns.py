"""What each column of a user's table is: a name, a split, or an attribute of some kind."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import torch

from egg_icc.data.items import Items
from egg_icc.data.readers.headers import column_name, declared
from egg_icc.data.readers.ids import NAME_COLUMNS, holds_codes, is_id, might_be_id, naming_column
from egg_icc.data.readers.numbers import is_number, is_quantity, whole_number
from egg_icc.data.readers.parts import holds_a_split, marked_part, split_column
from egg_icc.data.readers.tables import MISSING, NOT_AVAILABLE, Table, truth
from egg_icc.data.scales import in_units, on_scale
from egg_icc.errors import InputError

MAX_LEVELS = 10
"""Whole numbers with more values than this are a quantity, not categories."""

_TOTALS = re.compile(
    r"((grand )?totals?|(?P<word>sum|all|mean|average|median|sd|std|stdev"
    r"|(?P<late>min|max|minimum|maximum|n|count|var|range|se|sem))):?",
    re.IGNORECASE,
)
_TICKS = ("x", "y", "✓", "✔")
_YES_OR_NO = ({True}, {False}, {True, False})


@dataclass(frozen=True, eq=False)
class Attribute:
    """One attribute of every item: indices into `features` if it has several, else the feature's own values."""

    name: str
    features: list[str]
    values: np.ndarray
    numbers: np.ndarray | None = None

    def vectors(self) -> torch.Tensor:
        """Float `[n, len(features)]`."""
        column = torch.from_numpy(self.values)[:, None]
        if len(self.features) == 1:
            return column.float()
        return torch.zeros(len(column), len(self.features)).scatter_(1, column, 1.0)


def read_attributes(
    table: Table, max_levels: int = MAX_LEVELS, chosen: bool = False
) -> tuple[list[Attribute], list[str]]:
    """A table's attributes, and a note on how each column was read. Columns that the user has `chosen` are all kept."""
    _refuse_totals(table)
    attributes: dict[str, Attribute] = {}
    readings: dict[str, list[str]] = {}
    for column in table.columns:
        other_use = None if chosen else _other_use(table, column)
        attribute, reading = (None, other_use) if other_use else _read_column(table, column, max_levels)
        if attribute and not (chosen or declared(column)[1]) and might_be_id(table, column):
            reading += " (if it is an id, give --columns ignore=COLUMN)"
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
    columns = {declared(column)[0]: column for column in table.columns}
    if missing := [name for name in like.attributes if name not in columns and column_name(name) not in columns]:
        raise InputError(f"{table.path} lacks columns that the known items have: {listed(missing)}")
    binary = ((like.vectors == 0) | (like.vectors == 1)).all(dim=0).tolist()
    attributes, start = [], 0
    for name, width in like.attributes.items():
        column, features = (
            columns.pop(name if name in columns else column_name(name)),
            like.features[start : start + width],
        )
        if width > 1:
            values = _indices(table, column, [feature.removeprefix(f"{name}=") for feature in features])
        elif binary[start] and features[0] == name and declared(column)[1] != "number":
            ticks = _are_ticks(table[column]) or not any(table[column])
            values = np.array([*map(bool, table[column])] if ticks else table.booleans(column), dtype=np.float32)
        else:
            values = on_scale(name, features[0], np.array(table.numbers(column)))
        attributes.append(Attribute(name, features, values))
        start += width
    known = (naming_column(table), split_column(table), "")
    unused = [column for column in columns.values() if column not in known]
    return attributes, [f"{listed(unused)}: left out, as the known items have no such attribute"] if unused else []


def read_names(table: Table) -> list[str]:
    """Each item's name: from the name column, else from an id column, else its number."""
    column = naming_column(table)
    cells = [""] * len(table) if column is None else table[column]
    return [cell or f"item {number}" for number, cell in enumerate(cells, 1)]


def listed(names: Sequence[str], most: int = 6) -> str:
    """A list that stays short enough to read."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _refuse_totals(table: Table) -> None:
    for cells in [] if table.vouched else list(table.columns.values())[:2]:  # the first may be an index
        found = _TOTALS.fullmatch(cells[-1]) if cells.count(cells[-1]) == 1 < len(cells) else None
        if found and found["late"] and not _TOTALS.fullmatch(cells[-2]):
            continue  # alone, Max is a name
        if found and not (found["word"] and _ends_like_an_item(table)):
            advice = "remove it, or if it is an item, give --columns name=COLUMN"
            raise table.error(-1, f"{cells[-1]!r} looks like a row of totals; {advice}")


def _ends_like_an_item(table: Table) -> bool:
    """`mean` may be a word in a list of words. Then its row shares a category with another."""
    return any(cells[-1] and not is_number(cells[-1]) and cells[-1] in cells[:-1] for cells in table.columns.values())


def _other_use(table: Table, column: str) -> str | None:
    """What a column is, if it is no attribute."""
    if declared(column)[1] == "ignore":
        return "left out"
    if column == "split" or holds_a_split(table, column):
        return "the split" if column == split_column(table) or marked_part(table, column) else "another split, left out"
    if column in NAME_COLUMNS and column == naming_column(table):
        return "the items' names"
    return (
        "an id, left out (to keep it, give --columns category=COLUMN or number=COLUMN)"
        if is_id(table, column)
        else None
    )


def _read_column(table: Table, column: str, max_levels: int) -> tuple[Attribute | None, str]:
    (name, kind), cells = declared(column), table[column]
    distinct = dict.fromkeys(cells)
    if not any(distinct):
        return None, "empty, left out"
    if not kind and _are_ticks(distinct):
        return Attribute(name, [name], np.array([*map(bool, cells)], dtype=np.float32)), "0/1, one feature"
    if "" in distinct:
        raise table.error(cells.index(""), f"column {name!r} is empty; fill it in, or give --columns ignore={name}")
    if not kind and {truth(cell) for cell in distinct if cell.casefold() not in MISSING} in _YES_OR_NO:
        if gap := next((cell for cell in distinct if truth(cell) is None), None):
            advice = f"fill it in, or give --columns category={name}"
            raise table.error(cells.index(gap), f"column {name!r} is yes or no, but holds {gap!r}; {advice}")
        return Attribute(name, [name], np.array(table.booleans(column), dtype=np.float32)), "0/1, one feature"
    if kind in ("category", "exact") or (not kind and (holds_codes(column) or not _is_numeric(table, column))):
        if not kind and (gap := next((cell for cell in distinct if cell in NOT_AVAILABLE), None)):
            advice = f"fill it in, or give --columns ignore={name}, or category={name} if that is a value"
            raise table.error(cells.index(gap), f"column {name!r} is empty ({gap}); {advice}")
        exact = kind == "exact" or (not kind and _case_counts(distinct))
        return _as_categories(table, column, sorted(distinct if exact else {*map(_category, distinct)}, key=_natural))
    numbers = np.array(table.numbers(column))
    levels = np.unique(numbers)
    few = 1 < len(levels) <= max_levels and len(levels) <= len(numbers) / 2
    if not kind and few and all(re.fullmatch(r"-?\d+", _category(cell)) for cell in distinct):
        return _as_categories(table, column, [str(int(level)) for level in levels])
    return _as_number(name, numbers)


def _are_ticks(cells: Collection[str]) -> bool:
    """Whether a column has only ticks and blanks."""
    ticks = {*cells} - {""}
    return "" in cells and bool(ticks) and all(truth(cell) or cell.casefold() in _TICKS for cell in ticks)


def _case_counts(distinct: Collection[str]) -> bool:
    """`Red` and `red` are one value, but the short codes `AA`, `Aa` and `aa` are three."""
    spellings = Counter(cell.casefold() for cell in distinct if len(cell) == 2)
    return spellings.total() == len(distinct) and max(spellings.values()) >= min(3, max(len(distinct), 2))


def _as_categories(table: Table, column: str, levels: list[str]) -> tuple[Attribute | None, str]:
    name = declared(column)[0]
    if len(levels) == 1:
        return None, "the same for every item, left out"
    attribute = Attribute(name, [f"{name}={level}" for level in levels], _indices(table, column, levels))
    return attribute, f"{len(levels)} categories ({listed(levels)})"


def _as_number(name: str, numbers: np.ndarray) -> tuple[Attribute, str]:
    if np.isin(numbers, (0, 1)).all():
        return Attribute(name, [name], numbers), "0/1, one feature"
    feature = in_units(name, numbers)
    how = "" if feature == name else f", divided by {feature.rpartition('/')[2]}"
    return Attribute(name, [feature], on_scale(name, feature, numbers), numbers), f"a number{how}"


def _is_numeric(table: Table, column: str) -> bool:
    """Whether a column holds numbers. One stray word must not turn a quantity into categories unnoticed."""
    cells = table[column]
    words = {cell for cell in set(cells) if not is_number(cell)}
    if not words:
        return True
    n_words = sum(cell in words for cell in cells)
    gaps = n_words < len(cells) and all(word.casefold() in MISSING for word in words)
    if gaps or n_words <= len(cells) / 2 or all(map(is_quantity, words)):
        row = next(row for row, cell in enumerate(cells) if cell in words)
        advice = f"write a plain number, or give --columns category={column}"
        raise table.error(row, f"column {column!r} looks numeric but holds {cells[row][:60]!r}; {advice}")
    return False


def _indices(table: Table, column: str, levels: list[str]) -> np.ndarray:
    cells, places = table[column], {level: place for place, level in enumerate(levels)}
    found = {cell: places.get(cell, places.get(_category(cell))) for cell in dict.fromkeys(cells)}
    for cell, place in found.items():
        if place is None:
            raise table.error(cells.index(cell), f"{column} is {cell!r}, but its known values are {listed(levels, 12)}")
    return np.array([found[cell] for cell in cells], dtype=np.int64)


def _category(cell: str) -> str:
    """One spelling for each value: `Dark  Red.` is `dark red`, and `3.0` is `3`."""
    whole = whole_number(cell)
    text = " ".join(normalize("NFKC", cell).casefold().split())
    return re.sub(r"(?<=[^\W\d])\.$", "", text) if whole is None else str(whole)


def _natural(level: str) -> tuple[float, str]:
    return (int(level) if re.fullmatch(r"-?[0-9]{1,15}", level) else math.inf, level)
