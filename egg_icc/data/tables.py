"""The one reader of CSV and TSV files, however they were saved."""

import csv
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from egg_icc.data.numbers import MARKS, fitting_marks, is_number, to_number
from egg_icc.data.text import read_text
from egg_icc.errors import InputError
from egg_icc.storage import unguard

MAX_CELLS = 30_000_000

_DELIMITERS = ("\t", ";", ",", "|")
_ROWS_TO_FIND_HEADER = 100
_EXCEL_HINT = re.compile(r'\A"?sep=(.)"?[,;\t]*(?=\n)', re.IGNORECASE)
_CODE_FENCE = re.compile(r"```\w*(\n.*\n)```\s*", re.DOTALL)
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}

_Row = tuple[int, list[str]]


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of text, without stray spaces. Names are in lower case, with underscores for spaces and hyphens.

    A column with values but no name is called `""` if it comes first (pandas and R put their index there).
    """

    path: str
    columns: dict[str, list[str]]
    lines: list[int]
    """The line of the file on which each row starts."""
    delimiter: str = ","
    unit: str = "line"
    """What `lines` counts. An array has rows."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> list[str]:
        return self.columns[name]

    def error(self, row: int, cause: str) -> InputError:
        """An error that names the file and the line of a row. Rows count from 0."""
        return InputError(f"{self.path}, {self.unit} {self.lines[row]}: {cause}")

    def numbers(self, name: str) -> list[float]:
        """A column of finite numbers, written with decimal points or with decimal commas."""
        cells, mark = self[name], self._decimal_mark(name)
        parsed = {cell: to_number(cell, mark) for cell in set(cells)}
        values = [parsed[cell] for cell in cells]
        if not all(map(math.isfinite, values)):
            raise self._refuse(name, [*map(math.isfinite, values)].index(False), "which is too large")
        return values

    def integers(self, name: str) -> list[int]:
        """A column of whole numbers. `3.0` counts as one."""
        values = self.numbers(name)
        for row, value in enumerate(values):
            if not value.is_integer():
                raise self._refuse(name, row, "not a whole number")
        return [int(value) for value in values]

    def booleans(self, name: str) -> list[bool]:
        """A column of 1 and 0, true and false, or yes and no."""
        values = {cell: truth(cell) for cell in dict.fromkeys(self[name])}
        for cell, value in values.items():
            if value is None:
                raise self._refuse(name, self[name].index(cell), "not 1 or 0, true or false, yes or no")
        return [bool(values[cell]) for cell in self[name]]

    def _refuse(self, name: str, row: int, why: str) -> InputError:
        cell = self[name][row]
        return self.error(row, f"column {name!r} " + (f"holds {cell[:60]!r}, {why}" if cell else "is empty"))

    def _decimal_mark(self, name: str) -> str:
        cells = self[name]
        marks = fitting_marks(cells)
        if len(marks) == 1:
            return marks[0]
        if not marks:
            for row, cell in enumerate(cells):
                if not is_number(cell):
                    raise self._refuse(name, row, "not a number")
            row = max(next(i for i, cell in enumerate(cells) if mark not in fitting_marks([cell])) for mark in MARKS)
            raise self._refuse(name, row, "but earlier lines use the other decimal mark; use one throughout")
        unsure = [row for row, cell in enumerate(cells) if "," in cell or "." in cell]  # such as 1,250
        if not unsure:
            return "."
        if len(self._marks_in_use) == 1:
            return next(iter(self._marks_in_use))
        if self.delimiter != ";" and "," not in cells[unsure[0]]:
            return "."
        raise self._refuse(name, unsure[0], "which may be decimals or thousands; add a final 0, or drop the mark")

    @cached_property
    def _marks_in_use(self) -> set[str]:
        return {marks[0] for marks in map(fitting_marks, self.columns.values()) if len(marks) == 1}


def truth(cell: str) -> bool | None:
    """What a yes-or-no cell says, or None if it is not one."""
    if re.fullmatch(r"[01]([.,]0+)?", cell):
        return cell[0] == "1"
    return _TRUTH.get(cell.casefold())


def read_table(path: str | os.PathLike[str], required: Sequence[str] = ()) -> Table:
    """Read a table that has a header, the `required` columns and at least one row.

    The delimiter is a tab, semicolon, comma or bar. Title rows, empty rows and empty columns are skipped.
    """
    return parse_table(read_text(path), os.fspath(path), required)


def parse_table(text: str, path: str, required: Sequence[str] = ()) -> Table:
    """`read_table` for text that has been read already."""
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1]
    hint = _EXCEL_HINT.match(text)
    text = text[hint.end() :] if hint else text
    if not text.strip():
        raise InputError(f"{path} is empty")
    layouts = [_find_header(text, delimiter, required) for delimiter in ([hint[1]] if hint else _DELIMITERS)]
    _, delimiter, start = max(layouts, key=lambda layout: layout[0])
    if text.count(delimiter) + text.count("\n") > MAX_CELLS:
        raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells")

    rows = islice(_rows(text, delimiter, path), start, None)
    header_line, header = next(rows, (1, []))
    names = [column_name(cell) for cell in header]
    if missing := [name for name in required if name not in names]:
        found = ", ".join(filter(None, names))[:200]
        raise InputError(f"{path}, line {header_line}: the header lacks {', '.join(missing)}; it has {found}")
    width = max((place + 1 for place, name in enumerate(names) if name), default=0)
    lines, body = [], []
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            advice = f"; put quotes around text that holds {delimiter!r}" if len(cells) > width else ""
            raise InputError(f"{path}, line {line}: the header has {width} cells, and this row {len(cells)}{advice}")
        if cells != header:  # files that were joined repeat their header
            lines.append(line)
            body.append(cells[:width])
    if not body:
        raise InputError(f"{path} has a header but no rows")
    if not required and _is_data(header[:width], body):
        raise InputError(f"{path}, line {header_line}: this looks like data; add a header that names the columns")
    return Table(path, _columns(names[:width], body, f"{path}, line {header_line}"), lines, delimiter)


def _is_data(header: list[str], body: list[list[str]]) -> bool:
    """Whether most of a header's cells are numbers, or recur in their own column. pandas's 0, 1, 2 is a header."""
    cells = [cell for cell in header if cell]
    if len(cells) > 2 and cells == [*map(str, range(len(cells)))]:
        return False
    below = [{cell.casefold() for cell in column} for column in zip(*body[:_ROWS_TO_FIND_HEADER], strict=True)]
    recurs = [is_number(cell) or cell.casefold() in seen for cell, seen in zip(header, below, strict=True) if cell]
    return sum(recurs) > len(cells) / 2


def _columns(names: list[str], body: list[list[str]], where: str) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for place, (name, cells) in enumerate(zip(names, zip(*body, strict=True), strict=True), 1):
        if not name and not any(cells):
            continue
        if not name and columns:
            raise InputError(f"{where}: column {place} has values but no name")
        if name in columns:
            raise InputError(f"{where}: two columns are called {name!r}")
        columns[name] = list(cells)
    return columns


def column_name(cell: str) -> str:
    """A header's cell as `Table` spells it."""
    return re.sub(r"[\s\-]+", "_", cell.casefold().removeprefix("#").strip()) or cell


def _rows(text: str, delimiter: str, path: str) -> Iterator[_Row]:
    """The rows that are not empty, each with its first line."""
    ended = False

    def source() -> Iterator[str]:
        nonlocal ended
        yield from (line[0] for line in re.finditer(r".*\n|.+", text))
        ended = True

    reader = csv.reader(source(), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if ended:  # the reader looks past the last line only from inside quotes
                raise InputError(f"{path}, line {line}: a quote opens and never closes")
            cells = [unguard(cell).strip() if cell[:1] == "'" else cell.strip() for cell in cells]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; is a closing quote missing?") from error


def _find_header(text: str, delimiter: str, required: Sequence[str]) -> tuple[tuple[float, ...], str, int]:
    """How well a delimiter fits the first rows, the delimiter, and the number of rows above the header."""
    rows: list[list[str]] = []
    with suppress(InputError):  # reported when the file is read in full, if this is its delimiter
        rows.extend(cells for _, cells in islice(_rows(text, delimiter, ""), _ROWS_TO_FIND_HEADER))
    if not rows:
        return (), delimiter, 0
    named = [len({*required} & {*map(column_name, cells)}) for cells in rows]
    start = named.index(max(named)) if any(named) else _first_full_row(rows)
    width = len(rows[start])
    regular = sum(len(cells) == width for cells in rows[start:]) / len(rows)
    return (max(named), width > 1 and regular > 0, start == 0 or regular > 0.5, regular, width), delimiter, start


def _first_full_row(rows: list[list[str]]) -> int:
    """A title fills fewer cells than the rows below it. A header may leave only its first cell empty."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0]
    for place, cells in enumerate(rows):
        below = rows[min(place + 1, len(rows) - 1)]
        indexed = not cells[0] and bool(below[0]) and filled[place] == usual - 1
        if filled[place] >= usual or indexed or filled[place] > max(2, usual / 2):
            return place
    return 0
