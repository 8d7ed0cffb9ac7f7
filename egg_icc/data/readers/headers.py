"""Finding a table's header, which may stand below a title or be missing."""

import re
from collections import Counter
from collections.abc import Sequence

from egg_icc.data.readers.numbers import is_number

ROWS_TO_LOOK_AT = 100
KINDS = ("category", "exact", "number", "list", "ignore")

_MOST_TITLES = 10
_PROSE = re.compile(r'[^,"\t]*(?:, [^,"\t]+)+,*')
_FIRST_HEADINGS = ("", "id", "name", "item", "concept", "word", "file", "file_name", "filename")


def column_name(cell: str) -> str:
    """A header's cell as `Table` spells it."""
    return re.sub(r"[\s\-]+", "_", cell.casefold().removeprefix("#").strip()) or cell


def declared(column: str) -> tuple[str, str]:
    """A column's name, and the kind that its header gives it, as in `legs:number`."""
    name, _, kind = (part.strip("_") for part in column.rpartition(":"))
    return (name, kind) if name and kind in KINDS else (column, "")


def header_place(rows: list[list[str]], lines: list[str], required: Sequence[str]) -> int:
    """How many of the first rows stand above the header. `lines` has each row's first line as it was written."""
    named = [len({*required} & {*map(column_name, cells)}) for cells in rows]
    if any(named):
        return named.index(max(named))
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0]
    titles = _sentences(rows, lines)
    # A title fills fewer cells than the rows below it. A header may leave only its first cell empty, or out.
    for place, cells in list(enumerate(rows))[titles:]:
        below = rows[place + 1 :] or [cells]
        indexed = not cells[0] and bool(below[0][0]) and filled[place] == usual - 1
        if filled[place] >= usual or indexed:
            return place
        if filled[place] > max(1, usual / 2) and not _heads(below[0], below[1:]):
            return place
    return 0


def _sentences(rows: list[list[str]], lines: list[str]) -> int:
    """How many rows at the top are titles with commas, such as `Smith, Jones and Lee, 2020`, which look like cells.

    A table may be written with `, ` too, so the row after them must plainly be a header.
    """
    for count, (cells, line) in enumerate(zip(rows[:_MOST_TITLES], lines, strict=False)):
        alone = sum(map(bool, cells)) == 1
        if not alone and (column_name(cells[0]) in _FIRST_HEADINGS or not _PROSE.fullmatch(line)):
            below = rows[count + 1 :]
            over_numbers = any(all(map(is_number, column)) for column in zip(*below, strict=False))
            plainly = over_numbers or column_name(cells[0]) in _FIRST_HEADINGS
            return count if plainly and _heads(cells, below) else 0
    return 0


def _likeness(row: list[str], below: list[list[str]]) -> list[bool]:
    """For each column that can tell, whether the row's cell is like those below: a number, or a value that recurs."""
    found = []
    for cell, column in zip(row, zip(*below[:ROWS_TO_LOOK_AT], strict=False), strict=False):
        values = {value.casefold() for value in column}
        alike = is_number(cell) or cell.casefold() in values
        if cell and (alike or len(values) < len(column) or any(map(is_number, values))):
            found.append(alike)
    return found


def _heads(row: list[str], below: list[list[str]]) -> bool:
    return bool(below) and not any(_likeness(row, below))


def is_data(header: list[str], body: list[list[str]]) -> bool:
    """Whether what stands in the header's place is an item. `name,400,450` is a header, as is pandas's `0,1,2`."""
    if column_name(header[0]) in _FIRST_HEADINGS or is_numbering(header):
        return False
    if len({re.sub(r"\d+", "0", cells[0]) for cells in [header, *body[:ROWS_TO_LOOK_AT]]}) == 1:  # thing0 over thing1
        return True
    likeness = _likeness(header, body)
    return sum(likeness) > sum(map(bool, header)) / 2 or set(likeness) == {True}


def is_second_header(header: list[str], body: list[list[str]]) -> bool:
    """Whether the first row is like no other, and stands out in two columns in which every other value recurs."""
    if column_name(header[0]) in _FIRST_HEADINGS:
        return False
    below = body[1:ROWS_TO_LOOK_AT]
    n_regular = sum(min(Counter(column).values()) > 2 for column in zip(*below, strict=True))
    return n_regular > 1 and all(body[0]) and _heads(body[0], below)


def is_numbering(cells: list[str]) -> bool:
    """Whether these are the names that pandas gives to the columns of an array."""
    return len(cells) > 2 and cells == [*map(str, range(len(cells)))]
