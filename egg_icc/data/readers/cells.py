"""What one cell may hold: a number in any country's notation, yes or no, a list, or a sign that a value is missing."""

import re

NOT_AVAILABLE = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
"""What programs write for a missing value, in their own letter case. Even among words these are no value."""
MISSING = {"na", "n/a", "#n/a", "nan", "null", "?", ".", "-", "–", "inf", "-inf"}
"""What programs and people write for a number that they do not have, in lower case."""

_GROUPING = " '’\xa0\u202f"
_NUMBER = r"[-+−]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[GROUP][0-9]{3})+)(?:[MARK][0-9]*)?|[MARK][0-9]+)(?:[eE][-+]?[0-9]+)?"
NUMBERS = {
    mark: re.compile(_NUMBER.replace("MARK", mark).replace("GROUP", other + _GROUPING)) for mark, other in (".,", ",.")
}
"""The pattern of a number, for each decimal mark."""
TO_PLAIN = {mark: str.maketrans("−" + mark, "-.", other + _GROUPING) for mark, other in (".,", ",.")}
PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")

_WHOLE = re.compile(r"([-+−]?[0-9]{1,15})(?:[.,]0{0,2})?")
_UNITS = r"[%$€£°]|°[cf]|[kcmµ]?[gm]|ms|s|sec|min|h|m?l|lbs?|oz|in|ft|k?hz|px|db"
WITH_A_UNIT = re.compile(rf"[-+]?[$€£]\s*[-+]?[\d.,]+|[-+]?[\d.,]+\s*(?:{_UNITS})", re.IGNORECASE)
BRACKETED = re.compile(r"(?:tensor|array)?[\[(](.*?)[\])](?:,\s*(?:device|dtype|grad_fn)=.*)?", re.DOTALL)
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


def is_number(cell: str) -> bool:
    return bool(NUMBERS["."].fullmatch(cell) or NUMBERS[","].fullmatch(cell))


def whole_number(cell: str) -> int | None:
    """The value of `3` or `3.0`. None for anything else, and for `3.000`, which may be three thousand."""
    found = _WHOLE.fullmatch(cell)
    return int(found[1].replace("−", "-")) if found else None


def truth(cell: str) -> bool | None:
    """What a yes-or-no cell says, or None if it is not one."""
    return cell[0] == "1" if re.fullmatch(r"[01]([.,]0+)?", cell) else _TRUTH.get(cell.casefold())


def words(cell: str) -> list[str]:
    """The parts of `3 14 2`, `3,14,2` or `[3., 14., 2.]`, also as torch and NumPy print them."""
    if bracketed := BRACKETED.fullmatch(re.sub(r"np\.\w+\(([^()]*)\)", r"\1", cell)):
        cell = re.sub("['\"]", "", bracketed[1].lstrip("[(").rstrip("])"))
    return [*map(without_empty_fraction, re.findall(r"[^\s,;|]+", cell))]


def without_empty_fraction(word: str) -> str:
    return re.sub(r"(?<=[0-9])\.0*$", "", word) if "." in word else word
