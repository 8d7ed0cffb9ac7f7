"""Tables of items and the messages about them, from any source."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.data.readers.columns import Attribute, listed, read_attributes
from egg_icc.data.readers.dumps import Dump, is_torch_file, parse_objects_dump, read_interaction
from egg_icc.data.readers.headers import KINDS, column_name, declared
from egg_icc.data.readers.ids import is_id
from egg_icc.data.readers.items import assemble
from egg_icc.data.readers.options import Columns, Reading
from egg_icc.data.readers.packed import table_text
from egg_icc.data.readers.reshaping import spread_lists, words
from egg_icc.data.readers.tables import NOT_AVAILABLE, Table, parse_table
from egg_icc.data.readers.text import MAX_TEXT_BYTES
from egg_icc.data.scales import RawItems
from egg_icc.errors import InputError
from egg_icc.store.files import read_bytes

MAX_SYMBOLS = 1000
"""In one message."""

_MAX_LEVELS = 1000
_MESSAGE_COLUMN = re.compile(r"(?:(.+)_)?(?:message|msg|utterance)s?(?:_?(.+))?")
_AGENT = re.compile(r"alice|bob|agent_\d+")
_ABOUT_A_MESSAGE = re.compile(r"length|len|id|log_?p(rob)?s?|probs?|entropy|acc|count|time")
_RECORD_OF_PLAY = re.compile(
    r"(game|epoch|trial|seed|rep|repetition|generation|participant|subject|batch)_?(id|nr|no|num|number)?"
    r"|(round|run|step)_?(id|nr|no|num|number)|correct|acc|accuracy|loss|reward|log_?prob|entropy|timestamp"
)
_ROLES = ("message", "name", *KINDS)


@dataclass(frozen=True, eq=False)
class Language:
    """What the metrics take: long `[n, A]` attributes, and each speaker's messages as lists of symbols."""

    attributes: Tensor
    messages: dict[str, list[list[int]]]
    notes: list[str]
    items: RawItems | None = None
    """The item of each message, if the table has their attributes."""


def read_language(
    path: str | os.PathLike[str],
    *,
    messages: Sequence[str] = (),
    attributes: Sequence[str] = (),
    symbols: str | None = None,
    eos: str | None = None,
    items: Items | None = None,
    columns: Columns = None,
    encoding: str | None = None,
) -> Language:
    """Read a table in which each row has an item's attributes and one message for each speaker.

    `messages` and `attributes` choose columns. `symbols` is `words` or `characters`. Messages are cut at `eos`.
    `items` gives the attributes for a table that only names its items, as a run's `messages.csv` does.
    """
    messages, attributes = [*map(column_name, messages)], [*map(column_name, attributes)]
    table, own_end = _load(os.fspath(path), options := Reading.of(columns, encoding, _ROLES), [*messages, *attributes])
    messages, attributes = options.renamed(messages), options.renamed(attributes)
    if lost := [name for name in (*messages, *attributes) if name not in table]:
        raise InputError(f"{table.path}: --columns has given {listed(lost)} another use")
    speaking = messages or (["message"] if options.theirs("message") else _speakers(table))
    (table, counted), eos = _with_messages(table, speaking), eos or own_end
    symbols = symbols or ("words" if own_end or table.unit == "round" or len(options.theirs("message")) > 1 else None)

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
        return Language(items.attribute_values(), spoken, [*counted, "item: the run's items", note])
    records = [] if attributes else [c for c in table.columns if c not in speaking and _is_record(table, c)]
    rest = replace(table, columns={c: table[c] for c in attributes or table.columns if c not in speaking + records})
    rest = spread_lists(rest, None, partial(is_id, rest))
    found_attributes, notes = read_attributes(rest, _MAX_LEVELS, chosen=bool(attributes) or table.unit == "round")
    notes = [*counted, *options.describe(), *notes]
    notes += [f"{listed(records)}: a record of the play, left out (--attributes would keep it)"] if records else []
    values = torch.stack([*map(_values, found_attributes)], dim=1)
    return Language(
        values,
        spoken,
        [*notes, note],
        assemble(replace(rest, columns={}) if attributes else rest, found_attributes, []),
    )


def _load(path: str, reading: Reading, required: list[str]) -> Dump:
    content = read_bytes(path, MAX_TEXT_BYTES)
    if is_torch_file(content):
        dump: Dump | None = read_interaction(path, content)
    else:
        dump = parse_objects_dump(text := table_text(path, reading, content), path)
    table, eos = dump or (parse_table(text, path, required, reading), None)
    if dump and (reading.columns or {*required} - {*table.columns}):
        raise InputError(f"{path} has the columns {listed([*table.columns])}; choose among them with --attributes")
    if len(named := reading.theirs("message")) > 1:
        places = [place for place in reading.renamed(named) if place in table]
        joined = [_joined(cells) for cells in zip(*(table[place] for place in places), strict=True)]
        table = replace(
            table, columns={c: cells for c, cells in table.columns.items() if c not in places} | {"message": joined}
        )
    return table, eos


def _joined(cells: Sequence[str]) -> str:
    """Places that are `NA` pad a short message. If all are, it is missing."""
    symbols = [cell for cell in cells if cell not in NOT_AVAILABLE]
    return f"[{' '.join(symbols)}]" if symbols else ""


def _speakers(table: Table) -> list[str]:
    found = [column for column in table.columns if _is_message(column) and not _is_record(table, column)]
    if not found:
        columns = listed([*table.columns])
        raise InputError(f"{table.path} has no column called message (it has {columns}); name one with --messages")
    numbered = len(found) > 1 and all(re.search(r"\d$", column) and not _AGENT.fullmatch(column) for column in found)
    if numbered and all(len(words(cell)) <= 1 and len(cell) <= 3 for column in found for cell in {*table[column]}):
        raise InputError(
            f"{table.path}: are {listed(found)} the places of one message, or several speakers? "
            f"Give --columns message={','.join(found)} or --messages {' '.join(found)}"
        )
    return found


def _is_message(column: str) -> bool:
    return not declared(column)[1] and bool(_AGENT.fullmatch(column) or _MESSAGE_COLUMN.fullmatch(column))


def _is_record(table: Table, column: str) -> bool:
    """Whether a column tells of the play or of a message, and not of the item."""
    about = _MESSAGE_COLUMN.fullmatch(column) if not declared(column)[1] else None
    if about is None:
        of_a_sentence = column == "subject" and bool({"verb", "object", "predicate"} & {*table.columns})
        return bool(_RECORD_OF_PLAY.fullmatch(column)) and not of_a_sentence
    fractions = any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", cell) for cell in table[column][:100])
    return fractions or bool(_ABOUT_A_MESSAGE.fullmatch(about[2] or ""))


def _with_messages(table: Table, speaking: list[str]) -> tuple[Table, list[str]]:
    """A message that is missing is not an empty one, which is written `[]`."""
    kept = [
        row
        for row in range(len(table))
        if all(table[one][row] and table[one][row] not in NOT_AVAILABLE for one in speaking)
    ]
    if not kept:
        raise InputError(f"{table.path} has no row with a message in {listed(speaking)}")
    missing = f", of which {len(table) - len(kept):,} lack a message and are left out" if len(kept) < len(table) else ""
    return table.rows(kept), [f"{len(table):,} rows{missing}"]


def _split_messages(table: Table, columns: list[str], symbols: str | None) -> tuple[dict[str, list[list[str]]], str]:
    said = {column: [words(cell) for cell in table[column]] for column in columns}
    every = [message for column in columns for message in said[column]]
    hint = ""
    if symbols is None and max(map(len, every)) == 1:
        # Nothing separates symbols. `37` is then one symbol, while `abca` and `0312` are four.
        small = all(re.fullmatch(r"0|[1-9][0-9]{0,2}", message[0]) for message in every if message)
        symbols = "words" if small else "characters"
        hint = f" (if not, give --symbols {'characters' if small else 'words'})"
    if symbols == "characters":
        said = {column: [[*"".join(message)] for message in said[column]] for column in columns}
    for column in columns:
        for row, message in enumerate(said[column]):
            if len(message) > MAX_SYMBOLS:
                raise table.error(row, f"a message of {len(message):,} symbols is over the limit of {MAX_SYMBOLS:,}")
    return said, f"a symbol for each {'character' if symbols == 'characters' else 'word'}{hint}"


def _cut(message: list[str], eos: str | None) -> list[str]:
    return message[: message.index(eos)] if eos is not None and eos in message else message


def _values(attribute: Attribute) -> Tensor:
    if len(attribute.features) > 1:
        return torch.from_numpy(attribute.values)
    return Items(attribute.vectors(), [], attribute.features, {attribute.name: 1}).attribute_values()[:, 0]
