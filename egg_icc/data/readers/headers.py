"""Rows of cells as a table. Its header may stand below a title, or be missing."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from shlex import quote
from typing import Any

from egg_icc.data.readers.cells import is_number
from egg_icc.data.readers.tables import Column, Table, column_name
from egg_icc.errors import InputError

ROWS_TO_LOOK_AT = 100
_FIRST_HEADINGS = ("", "id", "name", "item", "concept", "word", "file", "file_name", "filename")


def table_of_rows(
    path: str,
    rows: Iterator[tuple[int, list[Any]]],
    as_column: Callable[[str, list[Any]], Column],
    known: Collection[str],
    sentences: Collection[int] = (),
    row_names: bool = False,
) -> Table:
    """Each row comes with its line, and none is empty. A row that has `known` names is the header.

    `sentences` are the lines that read as prose. With `row_names`, the header may lack its first cell, as R's does.
    """
    if not (top := [*islice(rows, ROWS_TO_LOOK_AT)]):
        raise InputError(f"{path} is empty")
    shown = [[*map(str, cells)] for _, cells in top]
    place = _header_place(shown, [line in sentences for line, _ in top], known)
    header, below, header_line = shown[place], shown[place + 1 :], top[place][0]
    one_more = row_names and all(len(cells) == len(header) + 1 > 2 and cells[-1] for cells in below)
    headings = [""] * (one_more and len({cells[0] for cells in below}) == len(below) > 1) + header
    names = [*map(column_name, headings)]
    width, lines, body = max(place + 1 for place, name in enumerate(names) if name), [], []
    for line, cells in chain(top[place + 1 :], rows):
        if len(cells) < width or any(cell != "" for cell in cells[width:]):
            advice = "; put quotes around text that holds the delimiter" if len(cells) > width else ""
            raise InputError(f"{path}, line {line}: the header has {width} cells, and this row {len(cells)}{advice}")
        repeats_header = str(cells[width - 1]).casefold() == header[min(width, len(header)) - 1].casefold()
        if not repeats_header or [column_name(str(cell)) for cell in cells] != names:  # as in files that were joined
            lines.append(line)
            body.append(cells[:width])
    if not body:
        raise InputError(f"{path} has a header but no rows")
    if not ({*known} & {*names} or names[0] in _FIRST_HEADINGS):
        below = [[*map(str, cells)] for cells in body[:ROWS_TO_LOOK_AT]]
        if _is_data(header[:width], below):
            advice = f"add a header that names the columns, or if it is one, give --columns name={quote(names[0])}"
            raise InputError(f"{path}, line {header_line}: this looks like data; {advice}")
        if stands_out(below[0], below[1:]):
            advice = f"remove it or line {header_line}, or if it is an item, give --columns name=COLUMN"
            raise InputError(f"{path}, line {lines[0]}: this looks like a second header; {advice}")
    columns: list[Column] = []
    for number, (name, values) in enumerate(zip(headings, zip(*body, strict=True), strict=False), 1):
        if name or {*values} != {""}:
            if columns and not name:
                raise InputError(f"{path}, line {header_line}: column {number} has values but no name")
            columns.append(as_column(name, [*values]))
    return Table(path, columns, lines)


def is_numbering(cells: list[str]) -> bool:
    """Whether these are the names that pandas gives to the columns of an array."""
    return len(cells) > 2 and cells == [*map(str, range(len(cells)))]


def stands_out(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row is like no other, though in two columns every other value recurs."""
    n_regular = sum(min(Counter(cells).values()) > 2 for cells in zip(*below, strict=True))
    return n_regular > 1 and all(row) and _heads(row, below)


def _header_place(rows: list[list[str]], is_sentence: list[bool], known: Collection[str]) -> int:
    if any(n_known := [len({*known} & {*map(column_name, cells)}) for cells in rows]):
        return n_known.index(max(n_known))
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0]
    # `Smith, Jones and Lee, 2020` looks like cells. A table may be written so too, so a plain header must follow.
    opens = [column_name(cells[0]) in _FIRST_HEADINGS for cells in rows]
    start = next((n for n in range(len(rows))[:10] if filled[n] > 1 and (opens[n] or not is_sentence[n])), 0)
    over_numbers = any(all(map(is_number, cells)) for cells in zip(*rows[start + 1 :], strict=False))
    is_plain = (opens[start] or over_numbers) and _heads(rows[start], rows[start + 1 :])
    # Any other title fills fewer cells than the rows below it. A header may leave only its first cell empty, or out.
    for place in range(start if is_plain else 0, len(rows)):
        below = rows[place + 1 :] or [rows[place]]
        over_an_index = not rows[place][0] and below[0][0] and filled[place] == usual - 1
        nearly_full = filled[place] > max(1, usual / 2) and not _heads(below[0], below[1:])
        if filled[place] >= usual or over_an_index or nearly_full:
            return place
    return 0


def _likeness(row: list[str], below: list[list[str]]) -> list[bool]:
    """For each column that can tell, whether the row's cell is like those below: a number, or a value that recurs."""
    found = []
    for cell, cells in zip(row, zip(*below, strict=False), strict=False):
        values = {value.casefold() for value in cells}
        alike = is_number(cell) or cell.casefold() in values
        if cell and (alike or len(values) < len(cells) or any(map(is_number, values))):
            found.append(alike)
    return found


def _heads(row: list[str], below: list[list[str]]) -> bool:
    return bool(below) and not any(_likeness(row, below))


def _is_data(header: list[str], below: list[list[str]]) -> bool:
    numbered_alike = len({re.sub(r"\d+", "0", cells[0]) for cells in [header, *below]}) == 1  # thing0 over thing1
    likeness = _likeness(header, below)
    alike = sum(likeness) > sum(map(bool, header)) / 2 or set(likeness) == {True}
    return (numbered_alike or alike) and not is_numbering(header)
