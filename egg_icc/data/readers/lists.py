"""Items as lines of numbers, such as the attribute lists of EGG's basic games."""

import re

import numpy as np

from egg_icc.data.readers.delimited import is_named_as_table
from egg_icc.data.readers.headers import is_numbering
from egg_icc.data.readers.tables import Table, check_cells
from egg_icc.errors import InputError

_NUMBER = r"[-+]?[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?"
_LIST = re.compile(rf"{_NUMBER}(?:\s+(?:\.\s+)?{_NUMBER})+|{_NUMBER.replace(',', '')}")  # a lone `1,5` is two cells
_LABELLED = re.compile(r"([-+.eE\d]+(?: +[-+.eE\d]+)+) *;[-+.eE\d ]+")


def parse_lists(text: str, path: str) -> Table | None:
    """Read lines such as `2 1 0`, or rounds such as `2 1 0 . 1 1 2 . 0`. None if the text is not of that kind."""
    top, notes = [*_lines(text[: 2**20]).values()][:20], []
    if top and all(map(_LABELLED.fullmatch, top)):
        text, top = re.sub(";.*", "", text), [line.partition(";")[0].strip() for line in top]
        notes.append("the format of EGG's external_game, whose labels are left out")
    if sum(bool(_LIST.fullmatch(line)) for line in top) <= len(top) / 2 or _starts_with_a_header(top, path):
        return None
    check_cells(path, len(top[0].split()) * text.count("\n"))
    lines, in_rounds = _lines(text), "." in top[-1].split()
    rows: list[tuple[tuple[str, ...], int]] = []
    for number, line in lines.items():
        if not _LIST.fullmatch(line) or ("." in line.split()) != in_rounds:
            advice = "start a title with #, or separate a header and its columns with commas"
            raise InputError(f"{path}, line {number}: {line[:60]!r} is not a list of numbers like the rest; {advice}")
        for item in re.split(r"\s\.\s", line)[:-1] if in_rounds else [line]:
            rows.append((tuple(item.replace(",", ".").split()), number))
            if len(rows[-1][0]) != len(rows[0][0]):
                counts = f"{len(rows[-1][0])} values, but the first item has {len(rows[0][0])}"
                raise InputError(f"{path}, line {number}: {counts}")
    if in_rounds:
        rows = [*dict(rows).items()]
        notes.append(f"{len(lines):,} rounds, which hold {len(rows):,} distinct items")
    values = np.array([item for item, _ in rows], dtype=np.float64)
    if (np.abs(values) < 2**53).all() and (values == values.round()).all():
        values = values.astype(np.int64)
    return Table(path, [], [number for _, number in rows], notes=notes, array=values)


def _lines(text: str) -> dict[int, str]:
    """Each line that holds more than a comment, by its number."""
    stripped = (line.partition("#")[0].strip() for line in text.split("\n"))
    return {number: line for number, line in enumerate(stripped, 1) if line}


def _starts_with_a_header(top: list[str], path: str) -> bool:
    first, last = top[0].split(), top[-1].split()
    if not _LIST.fullmatch(top[0]):
        return is_named_as_table(path) or "\t" in "".join(top) or len(last) in (1, len(first))
    # pandas's `0 1 2`, with tabs, is a header if it could not be an item like those below it.
    values = {word for line in top[1:] for word in line.split()}
    unlike = len(last) == len(first) + 1 or first[-1] not in values or not all(map(str.isdecimal, values))
    return (is_numbering(top[0].split("\t")) and unlike) or (is_named_as_table(path) and " " not in top[0])
