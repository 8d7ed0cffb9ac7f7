"""The table that every source becomes."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from egg_icc.data.readers.cells import (
    MISSING,
    NOT_AVAILABLE,
    NUMBERS,
    PLAIN_NUMBER,
    TO_PLAIN,
    is_number,
    truth,
    without_empty_fraction,
    words,
)
from egg_icc.errors import InputError

MAX_CELLS = 30_000_000


def check_cells(path: str, n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells")


def column_name(heading: str) -> str:
    """In lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[\s\-]+", "_", heading.casefold().removeprefix("#").strip()) or heading


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    """As it was typed. Empty for an index, such as pandas and R put first."""
    cells: list[str]
    type: Literal["", "number", "text", "list"] = ""
    """What the source says that the cells are. Its numbers are in Python's notation, and its lists in JSON's."""
    role: str = ""
    """What the user says that the column is."""
    member_of: tuple[str, str] | None = None
    """If it was made to say whether a set holds a word: the set's name, and that word."""

    @cached_property
    def name(self) -> str:
        """What the column is found by."""
        return column_name(self.heading)

    @cached_property
    def distinct(self) -> Counter[str]:
        return Counter(self.cells)

    @cached_property
    def non_numbers(self) -> set[str]:
        if self.type in ("text", "list") and self.role != "number":
            return {*self.distinct}
        is_numeric = PLAIN_NUMBER.fullmatch if self.type == "number" else is_number
        return {cell for cell in self.distinct if not is_numeric(cell)}

    @cached_property
    def decimal_marks(self) -> list[str]:
        """Those under which every cell is a number."""
        return [mark for mark, pattern in NUMBERS.items() if all(map(pattern.fullmatch, self.distinct))]

    @cached_property
    def is_yes_or_no(self) -> bool:
        """Gaps aside."""
        values = [cell for cell in self.distinct if cell.casefold() not in MISSING]
        return bool(values) and all(truth(cell) is not None for cell in values)

    @cached_property
    def has_yes_and_no(self) -> bool:
        return self.is_yes_or_no and {*map(truth, self.distinct)} == {True, False}

    @cached_property
    def is_ticks(self) -> bool:
        ticks = (truth(cell) or cell.casefold() in ("x", "y", "✓", "✔") for cell in self.distinct if cell)
        return "" in self.distinct and all(ticks)

    def parts(self, row: int) -> list[str]:
        """A cell as a list."""
        cell = self.cells[row]
        return [*map(without_empty_fraction, json.loads(cell or "[]"))] if self.type == "list" else words(cell)


@dataclass(frozen=True, eq=False)
class Table:
    path: str
    columns: list[Column]
    lines: Sequence[int]
    """Where each row starts, counted in `unit`."""
    unit: str = "line"
    notes: list[str] = field(default_factory=list)
    delimiter: str = ","
    array: np.ndarray | None = None
    """The rows' numbers `[n, F]`, if they have no header."""
    eos: str | None = None
    """The end symbol of its messages, if the source says."""
    missing: Collection[str] = NOT_AVAILABLE
    """The spellings that mean that a cell has no value."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]

    def is_blank(self, cell: str) -> bool:
        return not cell or cell in self.missing

    def column(self, name: str) -> Column:
        return self.columns[self.header.index(name)]

    def given(self, role: str) -> list[Column]:
        return [column for column in self.columns if column.role == role]

    def find(self, role: str, *other_names: str) -> Column | None:
        """The column to which the user gave a role, else the one that has its name."""
        free = {column.name: column for column in self.given("")}
        return next(iter(self.given(role) + [free[name] for name in (role, *other_names) if name in free]), None)

    def rows(self, kept: Sequence[int]) -> "Table":
        columns = [replace(column, cells=[column.cells[row] for row in kept]) for column in self.columns]
        return replace(self, columns=columns, lines=[self.lines[row] for row in kept])

    def without(self, columns: Iterable[Column]) -> "Table":
        gone = {*columns}
        return replace(self, columns=[column for column in self.columns if column not in gone])

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, {self.unit} {self.lines[row]}: {cause}")

    def refuse(self, column: Column, is_wrong: Callable[[str], object], why: str, advice: str = "") -> None:
        """Raise an error for the first cell that is wrong, if there is one. `why` has `{}` in the cell's place."""
        if (cell := next(filter(is_wrong, column.distinct), None)) is not None:
            cause = why.format(repr(cell[:60])) if cell else "is empty"
            raise self.error(column.cells.index(cell), f"column {column.heading!r} {cause}{advice and '; '}{advice}")

    def numbers(self, column: Column) -> list[float]:
        self.refuse(column, column.non_numbers.__contains__, "holds {}, not a number")
        plain = TO_PLAIN["." if column.type == "number" else self._decimal_mark(column)]
        values = {cell: float(cell.translate(plain)) for cell in column.distinct}
        self.refuse(column, lambda cell: math.isinf(values[cell]), "holds {}, which is too large")
        return [values[cell] for cell in column.cells]

    def integers(self, column: Column) -> list[int]:
        values = dict(zip(column.cells, self.numbers(column), strict=True))
        self.refuse(column, lambda cell: values[cell] % 1, "holds {}, not a whole number")
        return [int(values[cell]) for cell in column.cells]

    def booleans(self, column: Column) -> list[bool]:
        values = {cell: truth(cell) for cell in column.distinct}
        self.refuse(column, lambda cell: values[cell] is None, "holds {}, not 1 or 0, true or false, yes or no")
        return [bool(values[cell]) for cell in column.cells]

    def _decimal_mark(self, column: Column) -> str:
        """The column's own. If either would do, as in `1,250`, that of the other columns."""
        if not column.decimal_marks:
            misfits = [next(c for c in column.distinct if not pattern.fullmatch(c)) for pattern in NUMBERS.values()]
            later = max(misfits, key=column.cells.index)
            self.refuse(column, later.__eq__, "holds {}, but earlier lines use the other decimal mark; use only one")
        if len(column.decimal_marks) == 1:
            return column.decimal_marks[0]
        if (unsure := next((cell for cell in column.distinct if "," in cell or "." in cell), None)) is None:
            return "."
        if len(self._marks_in_use) != 1 and (self.delimiter == ";" or "," in unsure):
            why = "holds {}, which may be decimals or thousands"
            self.refuse(column, unsure.__eq__, why, "add a final 0, or drop the mark")
        return "," if self._marks_in_use == {","} else "."

    @cached_property
    def _marks_in_use(self) -> set[str]:
        return {one.decimal_marks[0] for one in self.columns if not one.type and len(one.decimal_marks) == 1}
