"""Messages as lists of symbols."""

import re

import regex
from icu4py.breakers import WordBreaker

from egg_icc.data.languages import Language, are_real_numbers
from egg_icc.data.readers.tables import Column, Table

MAX_SYMBOLS = 1000
"""In one message."""

_GAPS = {"", "n/a", "NA", "inf"}
_UNSPACED = regex.compile(r"[\p{Line_Break=Ideographic}\p{Line_Break=Complex_Context}]")  # such as Chinese and Thai


def read_symbols(table: Table, columns: list[Column], symbols: str | None, eos: str | None) -> Language:
    """Each column's messages, cut at `eos` and numbered in one vocabulary."""
    said, note = _split(table, columns, symbols)
    for place, message in enumerate(said):
        if len(message) > MAX_SYMBOLS:
            cause = f"a message of {len(message):,} symbols is over the limit of {MAX_SYMBOLS:,}"
            raise table.error(place % len(table), cause)
    vocabulary = {symbol for message in said for symbol in message}
    words = {symbol for symbol in vocabulary if not symbol.isdecimal()}
    if all(column.type == "list" for column in columns) and (gaps := words if words <= _GAPS else words & {""}):
        place = next(place for place, message in enumerate(said) if gaps.intersection(message))
        raise table.error(place % len(table), "a symbol of this message is missing; leave it out of the list")
    if len(folded := {symbol.casefold() for symbol in vocabulary}) < len(vocabulary):
        if max(map(len, vocabulary)) == 1:  # an alphabet may well have both cases
            note += "; capitals are symbols of their own"
        else:
            said = [[symbol.casefold() for symbol in message] for message in said]
            vocabulary, eos, note = folded, eos and eos.casefold(), f"{note}; letter case is ignored"
    if eos is not None and eos not in vocabulary:
        note += f"; none holds the end symbol {eos!r}"
    number = {symbol: place for place, symbol in enumerate(sorted(vocabulary, key=lambda word: (len(word), word)))}
    cut = [[number[symbol] for symbol in (one[: one.index(eos)] if eos and eos in one else one)] for one in said]
    spoken = {column.name: cut[n * len(table) : (n + 1) * len(table)] for n, column in enumerate(columns)}
    is_continuous = symbols is None and are_real_numbers(vocabulary)
    note = "continuous (if not, give --symbols words)" if is_continuous else note
    return Language(None, spoken, [*number], [f"{', '.join(spoken)}: messages, {note}"], is_continuous=is_continuous)


def _split(table: Table, columns: list[Column], symbols: str | None) -> tuple[list[list[str]], str]:
    """All messages, column after column."""
    said = [column.parts(row) for column in columns for row in range(len(table))]
    cells = [cell.replace("[]", "") for column in columns if column.type != "list" for cell in column.cells]
    hint = " (if not, give --symbols characters)" if cells and not symbols else ""
    if len(cells) == len(said) and symbols != "characters" and (mark := _joining_mark(cells)):
        return [re.findall("[0-9]+", cell) for cell in cells], f"numbers that are joined by {mark!r}"
    if symbols is None and max(map(len, said)) == 1 and cells:
        # Nothing separates symbols. `37` is then one symbol, while `abca` and `0312` are four.
        small = all(re.fullmatch(r"0|[1-9][0-9]{0,2}", message[0]) for message in said if message)
        if not small:
            symbols = "characters"
            hint = " (if not, give --symbols words)"
    if symbols == "characters":
        return [[*"".join(message)] for message in said], f"a symbol for each character{hint}"
    if cells and sum(len(one) == 1 and bool(_UNSPACED.search(one[0])) for one in said) > len(said) / 2:
        said = [[word for part in message for word in WordBreaker(part, "und")] for message in said]
        hint = ", as ICU's dictionaries find them (or give --symbols characters)"
    return said, f"a symbol for each word{hint}"


def _joining_mark(cells: list[str]) -> str | None:
    """What stands between the symbols of `3.10.0` or `3-10-0`. A column of `3.0` and `14.0` holds single symbols."""
    for mark in ".-_/:":
        joined = [cell for cell in cells if mark in cell and not re.fullmatch(r"[0-9]+\.0", cell)]
        if joined and all(re.fullmatch(rf"([0-9]+([{mark}][0-9]+)*)?", cell) for cell in cells):
            return mark
    return None
