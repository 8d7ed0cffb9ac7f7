"""Numbers as people write them: with a decimal point or a decimal comma, and with or without grouped thousands."""

import re
from collections.abc import Iterable

MARKS = (".", ",")


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '’\xa0\u202f][0-9]{{3}})+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("−", "-", ", '’\xa0\u202f"),
    ",": str.maketrans("−,", "-.", ". '’\xa0\u202f"),
}


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return bool(_PATTERNS["."].fullmatch(cell) or _PATTERNS[","].fullmatch(cell))


def fitting_marks(cells: Iterable[str]) -> list[str]:
    """The decimal marks under which every cell is a number.

    >>> fitting_marks(["1,5", "1.000"]), fitting_marks(["1,000"]), fitting_marks(["red"])
    ([','], ['.', ','], [])
    """
    distinct = set(cells)
    return [mark for mark, pattern in _PATTERNS.items() if all(map(pattern.fullmatch, distinct))]


def to_number(cell: str, mark: str) -> float:
    """The value of a cell that `mark` fits."""
    if mark == "." and cell.isascii() and "," not in cell and " " not in cell and "'" not in cell:
        return float(cell)  # the usual case, several times as fast
    return float(cell.translate(_PLAIN[mark]))
