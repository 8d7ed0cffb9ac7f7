"""Which columns of a table name its items, and so must not be taken as attributes."""

import re

from egg_icc.data.readers.headers import declared
from egg_icc.data.readers.numbers import is_number, is_quantity, whole_number
from egg_icc.data.readers.tables import Table

NAME_COLUMNS = ("name", "item", "item_name", "concept", "word")

_MIN_ROWS = 10
_MOST_GROUPS = 10
_ID = re.compile(r"|#|id|uuid|index|idx|unnamed:_[\d.]+|\.\.\.1")
_ID_OF_SOMETHING = re.compile(
    r"id[_.#].*|.*[_.]id|(item|object|concept|image|row|stim|stimulus|word)id|row|file_?(name)?|path|url"
)
_MAYBE_ID = re.compile(
    r"(item|stim|stimulus|sample|trial|image|word|object|row)?[_.]?(id|no|nr|num|number|code|key|index|#)?\.?|level_0"
)


def naming_column(table: Table) -> str | None:
    """The column of names; else an id, and one of text before one of numbers."""
    for column in NAME_COLUMNS:
        # A column `item`, `word` or `concept` with few values is an attribute like any other.
        if column in table and (
            "name" in column or len({*table[column]}) > len(table) / 2 or _names_rows(table, column)
        ):
            return column
    ids = (column for column in table.columns if is_id(table, column))
    return min(ids, key=lambda column: is_number(table[column][0]), default=None)


def _names_rows(table: Table, column: str) -> bool:
    """An `item` that comes up again and again is still a name, if its row is always the same."""
    others = [
        cells for name, cells in table.columns.items() if declared(name)[1] != "ignore" and not is_id(table, name)
    ]
    return column == "item" and len(others) > 1 and len({*zip(*others, strict=True)}) == len({*table[column]})


def is_id(table: Table, column: str) -> bool:
    """An id is known by its header, by text that hardly ever repeats, or by counting up."""
    cells = table[column]
    if _ID.fullmatch(column):
        return True
    if declared(column)[1]:
        return False
    distinct = dict.fromkeys(cells)
    if holds_codes(column) and len(distinct) > max(_MOST_GROUPS, len(cells) / 3):
        return True
    if len(distinct) < 0.9 * len(cells):
        return False
    if holds_codes(column):
        return True
    if len(cells) < _MIN_ROWS:
        return False
    if not any(is_number(cell) or is_quantity(cell) for cell in cells[:_MIN_ROWS]):
        return True
    if any(whole_number(cell) is None for cell in distinct):
        return False
    return counts_up([whole_number(cell) or 0 for cell in cells]) or bool(_MAYBE_ID.fullmatch(column))


def holds_codes(column: str) -> bool:
    """Whether a header such as `shape_id` says that its numbers stand for categories."""
    return bool(_ID_OF_SOMETHING.fullmatch(column))


def might_be_id(table: Table, column: str) -> bool:
    """Whether a column that is kept as an attribute deserves a second look."""
    if holds_codes(column):
        return True
    cells = table[column]
    distinct = dict.fromkeys(cells)
    if len(cells) < _MIN_ROWS or len(distinct) <= len(cells) / 2:
        return False
    whole = len(distinct) == len(cells) and all(whole_number(cell) is not None for cell in distinct)
    return whole or not is_number(cells[0])


def counts_up(numbers: list[int]) -> bool:
    """Whether these are consecutive numbers, in any order, and too many for that to be chance."""
    return _MIN_ROWS <= len(numbers) == len({*numbers}) == max(numbers) - min(numbers) + 1
