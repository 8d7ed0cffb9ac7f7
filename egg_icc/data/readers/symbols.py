"""Messages as lists of symbols."""

import re

from egg_icc.data.readers.tables import Column, Table

MAX_SYMBOLS = 1000
"""In one message."""


def read_symbols(
    table: Table, columns: list[Column], symbols: str | None, eos: str | None
) -> tuple[dict[str, list[list[int]]], str]:
    """Each column's messages, numbered in one vocabulary and cut at `eos`, and a note on how they were read."""
    said, note = _split(table, columns, symbols)
    for place, message in enumerate(said):
        if len(message) > MAX_SYMBOLS:
            cause = f"a message of {len(message):,} symbols is over the limit of {MAX_SYMBOLS:,}"
            raise table.error(place % len(table), cause)
    vocabulary = {symbol for message in said for symbol in message}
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
    return {column.name: cut[n * len(table) : (n + 1) * len(table)] for n, column in enumerate(columns)}, note


def _split(table: Table, columns: list[Column], symbols: str | None) -> tuple[list[list[str]], str]:
    """All messages, column after column."""
    said, hint = [column.parts(row) for column in columns for row in range(len(table))], ""
    if symbols is None and max(map(len, said)) == 1 and any(column.type != "list" for column in columns):
        # Nothing separates symbols. `37` is then one symbol, while `abca` and `0312` are four.
        small = all(re.fullmatch(r"0|[1-9][0-9]{0,2}", message[0]) for message in said if message)
        symbols, other = ("words", "characters") if small else ("characters", "words")
        hint = f" (if not, give --symbols {other})"
    if symbols == "characters":
        return [[*"".join(message)] for message in said], f"a symbol for each character{hint}"
    return said, f"a symbol for each word{hint}"
