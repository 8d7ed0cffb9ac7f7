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
_WHOLE = re.compile(r"([-+−]?[0-9]{1,15})(?:[.,]0{0,2})?")
_UNITS = r"[%$€£°]|°[cf]|[kcmµ]?[gm]|ms|s|sec|min|h|m?l|lbs?|oz|in|ft|k?hz|px|db"
_QUANTITY = re.compile(rf"[-+]?[$€£]\s*[-+]?[\d.,]+|[-+]?[\d.,]+\s*(?:{_UNITS})", re.IGNORECASE)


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


def whole_number(cell: str) -> int | None:
    """The value of `3` or `3.0`. None for anything else, and for `3.000`, which may be three thousand."""
    found = _WHOLE.fullmatch(cell)
    return int(found[1].replace("−", "-")) if found else None


def is_quantity(cell: str) -> bool:
    """Whether a cell is a number with a unit, such as `12 kg`, `5%` or `$3`."""
    return bool(_QUANTITY.fullmatch(cell))
