"""Items as lines of numbers, such as the attribute lists of EGG's basic games."""

import re
from dataclasses import replace

import numpy as np

from egg_icc.data.readers.arrays import Matrix
from egg_icc.data.readers.headers import is_numbering
from egg_icc.data.readers.packed import check_cells
from egg_icc.data.readers.tables import named_as_table
from egg_icc.errors import InputError

_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_LIST = re.compile(rf"{_NUMBER}(?:\s+(?:\.\s+)?{_NUMBER})*")
_LABELLED = re.compile(rf"{_NUMBER}(?: +{_NUMBER})+ *; *{_NUMBER}(?: +{_NUMBER})*")
_DECIMAL_COMMA = re.compile(r"(?<=[0-9]),(?=[0-9])")
_LINES_TO_LOOK_AT = 20


def _lines(text: str) -> list[tuple[int, str]]:
    """Each line that holds more than a comment, with its number."""
    stripped = (line.partition("#")[0].strip() for line in text.split("\n"))
    return [(number, line) for number, line in enumerate(stripped, 1) if line]


def _has_numbered_columns(top: list[str]) -> bool:
    """Whether the first line is pandas's `0 1 2`, with tabs, and could not be an item like those below it."""
    first, values = top[0].split("\t"), {word for line in top[1:] for word in line.split()}
    indexed = len(top[-1].split()) == len(first) + 1
    return is_numbering(first) and (indexed or first[-1] not in values or not all(map(str.isdecimal, values)))


def parse_lists(text: str, path: str) -> Matrix | None:
    """Read lines such as `2 1 0`, or rounds such as `2 1 0 . 1 1 2 . 0`. None if the text is not of that kind."""
    top = [line for _, line in _lines(text[: 2**20])[:_LINES_TO_LOOK_AT]]
    if top and all(_LABELLED.fullmatch(line) for line in top):
        matrix = parse_lists(re.sub(r"(?m)^([^#;\n]*);.*", r"\1", text), path)
        return matrix and replace(matrix, notes=["the format of EGG's external_game, whose labels are left out"])
    commas = False
    if top and all(len(line.split()) > 1 and all(word.count(",") < 2 for word in line.split()) for line in top):
        top, commas = [_DECIMAL_COMMA.sub(".", line) for line in top], True  # as spaces separate the numbers
    if sum(bool(_LIST.fullmatch(line)) for line in top) <= len(top) / 2 or _has_numbered_columns(top):
        return None
    named_table = named_as_table(path)
    if not _LIST.fullmatch(top[0]):
        if named_table or "\t" in "".join(top) or len(top[-1].split()) in (1, len(top[0].split())):
            return None  # a table's header
        advice = "start a title with #, or separate a header and its columns with commas"
        raise InputError(f"{path}, line {_lines(text)[0][0]}: an attribute list holds only numbers; {advice}")
    if named_table and " " not in top[0]:
        return None  # a table that lacks its header, or that has numbers for one

    check_cells(path, len(top[0].split()) * text.count("\n"))
    lines = _lines(_DECIMAL_COMMA.sub(".", text) if commas else text)
    rounds = "." in lines[0][1].split()
    rows: list[tuple[int, tuple[str, ...]]] = []
    for number, line in lines:
        if not _LIST.fullmatch(line) or ("." in line.split()) != rounds:
            raise InputError(f"{path}, line {number}: {line[:60]!r} is not a list of numbers like the first line")
        for item in re.split(r"\s\.\s", line)[:-1] if rounds else [line]:
            rows.append((number, tuple(item.split())))
            if len(rows[-1][1]) != len(rows[0][1]):
                counts = f"{len(rows[-1][1])} values, but the first item has {len(rows[0][1])}"
                raise InputError(f"{path}, line {number}: {counts}")
    if rounds:
        rows = [(number, item) for item, number in {item: number for number, item in rows}.items()]
    values = np.array([item for _, item in rows], dtype=np.float64)
    if (np.abs(values) < 2**53).all() and (values == values.round()).all():
        values = values.astype(np.int64)
    notes = [f"{len(lines):,} rounds, which hold {len(rows):,} distinct items"] if rounds else []
    return Matrix(values, lines=[number for number, _ in rows], notes=notes)
