"""Tables of items and the messages about them, from any source."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.data.readers.columns import Attribute, listed, read_attributes
from egg_icc.data.readers.headers import column_name
from egg_icc.data.readers.numbers import is_number
from egg_icc.data.readers.tables import Table, read_table
from egg_icc.errors import InputError

MAX_SYMBOLS = 1000
"""In one message."""

_MAX_LEVELS = 1000
_MESSAGE_COLUMN = re.compile(r"(?:(.+)_)?(?:message|msg|utterance)s?(?:_?(.+))?")
_AGENT = re.compile(r"alice|bob|agent_\d+")
_BARE_LIST = re.compile(r"\d+(?: +\d+)+")
_SEPARATORS = re.compile(r"[\s,;|]+")
_BRACKETED = re.compile(r"(?:tensor|array)?[\[(]+(.*?)[\])]+(?:,\s*(?:device|dtype|grad_fn)=.*)?", re.DOTALL)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_NO_DECIMALS = re.compile(r"(?<=[0-9])\.0*$")


@dataclass(frozen=True, eq=False)
class Language:
    """What the metrics take: long `[n, A]` attributes, and each speaker's messages as lists of symbols."""

    attributes: Tensor
    messages: dict[str, list[list[int]]]
    notes: list[str]


def read_language(
    path: str | os.PathLike[str],
    *,
    messages: Sequence[str] = (),
    attributes: Sequence[str] = (),
    symbols: str | None = None,
    eos: str | None = None,
    items: Items | None = None,
) -> Language:
    """Read a table in which each row has an item's attributes and one message for each speaker.

    `messages` and `attributes` choose columns. `symbols` is `words` or `characters`. Messages are cut at `eos`.
    `items` gives the attributes for a table that only names its items, as a run's `messages.csv` does.
    """
    messages, attributes = [*map(column_name, messages)], [*map(column_name, attributes)]
    table = read_table(path, required=[*messages, *attributes])
    speaking = messages or [column for column in table.columns if _is_message(column)]
    if not speaking:
        found = listed([*table.columns])
        raise InputError(f"{table.path} has no column called message (it has {found}); name one with --messages")

    said, reading = _split_messages(table, speaking, symbols)
    vocabulary = {symbol for column in speaking for message in said[column] for symbol in message}
    if len(folded := {symbol.casefold() for symbol in vocabulary}) < len(vocabulary):
        if max(map(len, vocabulary)) == 1:  # an alphabet may well have both cases
            reading += "; capitals are symbols of their own"
        else:
            said = {column: [[symbol.casefold() for symbol in one] for one in said[column]] for column in speaking}
            vocabulary, eos, reading = folded, eos and eos.casefold(), f"{reading}; letter case is ignored"
    if eos is not None and eos not in vocabulary:
        reading += f"; none holds the end symbol {eos!r}"
    number = {symbol: place for place, symbol in enumerate(sorted(vocabulary, key=lambda word: (len(word), word)))}
    spoken = {column: [[number[symbol] for symbol in _cut(one, eos)] for one in said[column]] for column in speaking}
    note = f"{listed(speaking)}: messages, {reading}"
    if items is not None:
        if table.columns.get("item") != [name.strip() for name in items.names]:
            raise InputError(f"{table.path} no longer lists the run's items in order; add attribute columns to a copy")
        return Language(items.attribute_values(), spoken, ["item: the run's items", note])
    rest = attributes or [column for column in table.columns if column not in speaking]
    found_attributes, notes = read_attributes(_spread(table, rest), _MAX_LEVELS, chosen=bool(attributes))
    return Language(torch.stack([*map(_values, found_attributes)], dim=1), spoken, [*notes, note])


def _spread(table: Table, columns: list[str]) -> Table:
    """These columns, with one of lists such as `[2, 0, 1]` spread into a column for each place."""
    spread: dict[str, list[str]] = {}
    for column in columns:
        length = len(_words(table[column][0]))
        if length > 1 and all(map(_is_list, table[column])):
            lists = [_words(cell) for cell in table[column]]
            if uneven := [row for row, values in enumerate(lists) if len(values) != length]:
                raise table.error(uneven[0], f"column {column!r} lists {len(lists[uneven[0]])} values, not {length}")
            spread |= {f"{column}_{place}": [*cells] for place, cells in enumerate(zip(*lists, strict=True))}
        else:
            spread[column] = table[column]
    return replace(table, columns=spread)


def _is_list(cell: str) -> bool:
    return bool(_BARE_LIST.fullmatch(cell) or (_BRACKETED.fullmatch(cell) and all(map(is_number, _words(cell)))))


def _is_message(column: str) -> bool:
    match = _MESSAGE_COLUMN.fullmatch(column)
    return bool(_AGENT.fullmatch(column)) or (match is not None and match[2] not in ("length", "len", "id"))


def _split_messages(table: Table, columns: list[str], symbols: str | None) -> tuple[dict[str, list[list[str]]], str]:
    words = {column: [_words(cell) for cell in table[column]] for column in columns}
    every = [message for column in columns for message in words[column]]
    hint = ""
    if symbols is None and max(map(len, every)) == 1:
        # Nothing separates symbols. `37` is then one symbol, while `abca` and `0312` are four.
        small = all(re.fullmatch(r"0|[1-9][0-9]{0,2}", message[0]) for message in every if message)
        symbols = "words" if small else "characters"
        hint = f" (if not, give --symbols {'characters' if small else 'words'})"
    if symbols == "characters":
        words = {column: [[*"".join(message)] for message in words[column]] for column in columns}
    for column in columns:
        for row, message in enumerate(words[column]):
            if len(message) > MAX_SYMBOLS:
                raise table.error(row, f"a message of {len(message):,} symbols is over the limit of {MAX_SYMBOLS:,}")
    return words, f"a symbol for each {'character' if symbols == 'characters' else 'word'}{hint}"


def _words(cell: str) -> list[str]:
    """The symbols of `3 14 2`, `3,14,2` or `[3., 14., 2.]`, also as torch and NumPy print them."""
    if bracketed := _BRACKETED.fullmatch(_NUMPY_SCALAR.sub(r"\1", cell)):
        cell = re.sub("['\"]", "", bracketed[1])
    return [_NO_DECIMALS.sub("", word) if "." in word else word for word in _SEPARATORS.split(cell) if word]


def _cut(message: list[str], eos: str | None) -> list[str]:
    return message[: message.index(eos)] if eos is not None and eos in message else message


def _values(attribute: Attribute) -> Tensor:
    if len(attribute.features) > 1:
        return torch.from_numpy(attribute.values)
    return Items(attribute.vectors(), [], attribute.features, {attribute.name: 1}).attribute_values()[:, 0]
