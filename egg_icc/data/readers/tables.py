"""The one reader of CSV and TSV files, however they were saved."""

import csv
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

from egg_icc.data.readers.headers import ROWS_TO_LOOK_AT, column_name, header_place, is_data, is_second_header
from egg_icc.data.readers.numbers import MARKS, fitting_marks, is_number, to_number
from egg_icc.data.readers.options import Reading
from egg_icc.data.readers.packed import NO_LINE, check_cells, table_text
from egg_icc.errors import InputError
from egg_icc.store.tables import unguard

NOT_AVAILABLE = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}
"""What programs write for a missing value, in their own letter case. Even among words these are no value."""
MISSING = {"na", "n/a", "#n/a", "nan", "null", "?", ".", "-", "–", "inf", "-inf"}
"""What programs and people write for a value that they do not have, in lower case."""

_DELIMITERS = ("\t", ";", ",", "|")
_EXCEL_HINT = re.compile(rf'\A"?sep=(.)"?(?:{NO_LINE}|[,;\t]*(?=\n))', re.IGNORECASE)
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
    vouched: bool = False
    """Whether the user has said which column has the names, so that each row is an item."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> list[str]:
        return self.columns[name]

    def rows(self, kept: Sequence[int]) -> "Table":
        columns = {name: [cells[row] for row in kept] for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=[self.lines[row] for row in kept])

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


def read_table(
    path: str | os.PathLike[str],
    required: Sequence[str] = (),
    reading: Reading | None = None,
    known: Sequence[str] = (),
) -> Table:
    """Read a table that has a header, the `required` columns and at least one row. `known` names help to find it.

    The delimiter is a tab, semicolon, comma, bar or space. Title rows, empty rows and empty columns are skipped.
    """
    return parse_table(table_text(os.fspath(path), reading or Reading()), os.fspath(path), required, reading, known)


def parse_table(
    text: str, path: str, required: Sequence[str] = (), reading: Reading | None = None, known: Sequence[str] = ()
) -> Table:
    """`read_table` for text that has been read already."""
    reading = reading or Reading()
    known = [*required, *reading.named, *known]
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1]
    hint = _EXCEL_HINT.match(text)
    text = text[hint.end() :] if hint else text
    if not text.strip():
        raise InputError(f"{path} is empty")
    layouts = [_find_header(text, delimiter, known) for delimiter in ([hint[1]] if hint else _DELIMITERS)]
    _, delimiter, start = max(layouts, key=lambda layout: layout[0])
    spaces_may_separate = text.startswith('"') or not named_as_table(path)
    if not hint and spaces_may_separate and _is_spaced(text):
        delimiter, start = " ", 0
    check_cells(path, text.count(delimiter) + text.count("\n"))

    rows = islice(_rows(text, delimiter, path), start, None)
    header_line, header = next(rows, (1, []))
    first = list(islice(rows, ROWS_TO_LOOK_AT))
    if delimiter != "," and _has_row_names(header, [cells for _, cells in first]):
        header = ["", *header]
    names = [column_name(cell) for cell in header]
    reading = reading.fitted(names)
    if missing := [name for name in (*required, *reading.named) if name not in names]:
        found = ", ".join(filter(None, names))[:200]
        raise InputError(f"{path}, line {header_line}: the header lacks {', '.join(missing)}; it has {found}")
    width = max((place + 1 for place, name in enumerate(names) if name), default=0)
    lines, body = [], []
    for line, cells in chain(first, rows):
        if len(cells) < width or any(cells[width:]):
            advice = f"; put quotes around text that holds {delimiter!r}" if len(cells) > width else ""
            raise InputError(f"{path}, line {line}: the header has {width} cells, and this row {len(cells)}{advice}")
        # Files that were joined repeat their header.
        if cells[width - 1].casefold() != header[width - 1].casefold() or [*map(column_name, cells)] != names:
            lines.append(line)
            body.append(cells[:width])
    if not body:
        raise InputError(f"{path} has a header but no rows")
    if not {*known} & {*names} and is_data(header[:width], body):
        advice = f"add a header that names the columns, or if it is one, give --columns name={names[0]}"
        raise InputError(f"{path}, line {header_line}: this looks like data; {advice}")
    if not {*known} & {*names} and is_second_header(header, body):
        advice = f"remove it or line {header_line}, or if it is an item, give --columns name=COLUMN"
        raise InputError(f"{path}, line {lines[0]}: this looks like a second header; {advice}")
    return Table(
        path,
        _columns(reading.renamed(names[:width]), body, f"{path}, line {header_line}"),
        lines,
        delimiter,
        vouched="name" in reading.named.values(),
    )


def named_as_table(path: str) -> bool:
    return path.lower().endswith((".csv", ".tsv"))


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's `write.table` starts each row with its name, and leaves that column out of the header."""
    one_more = all(len(cells) == len(header) + 1 and cells[-1] for cells in rows)
    return one_more and len(header) > 1 and len({cells[0] for cells in rows}) == len(rows) > 1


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


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _rows(text: str, delimiter: str, path: str) -> Iterator[_Row]:
    """The rows that are not empty, each with its first line."""
    ended = False

    def source() -> Iterator[str]:
        nonlocal ended
        yield from _lines(text)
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


def _is_spaced(text: str) -> bool:
    """Whether only spaces separate the columns, as R's `write.table` has it."""
    top = "".join(islice(_lines(text), ROWS_TO_LOOK_AT))
    if not any(delimiter in top for delimiter in _DELIMITERS):
        with suppress(InputError, ValueError):
            first, *others = (len(cells) for _, cells in _rows(top, " ", ""))
            return first > 1 and set(others) in ({first}, {first + 1})
    return False


def _find_header(text: str, delimiter: str, required: Sequence[str]) -> tuple[tuple[float, ...], str, int]:
    """How well a delimiter fits the first rows, the delimiter, and the number of rows above the header."""
    found: list[_Row] = []
    with suppress(InputError):  # reported when the file is read in full, if this is its delimiter
        found.extend(islice(_rows(text, delimiter, ""), ROWS_TO_LOOK_AT))
    if not found:
        return (), delimiter, 0
    rows, lines = [cells for _, cells in found], [line.strip() for line in islice(_lines(text), found[-1][0])]
    start = header_place(rows, [lines[line - 1] for line, _ in found], required)
    n_required, width = len({*required} & {*map(column_name, rows[start])}), len(rows[start])
    regular = sum(len(cells) == width for cells in rows[start:]) / len(rows)
    return (n_required, width > 1 and regular > 0, start == 0 or regular > 0.5, regular, width), delimiter, start
