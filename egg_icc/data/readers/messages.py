"""Tables of items and the messages about them, from any source."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from egg_icc.data.items import Items, value_codes
from egg_icc.data.readers.cells import is_blank
from egg_icc.data.readers.dumps import parse_objects_dump
from egg_icc.data.readers.json_tables import is_json, parse_json
from egg_icc.data.readers.options import KINDS, Columns, chosen, parse_choices
from egg_icc.data.readers.reshaping import spread_lists
from egg_icc.data.readers.sources import Source, read_table
from egg_icc.data.readers.symbols import read_symbols
from egg_icc.data.readers.tables import Column, Table, column_name
from egg_icc.data.readers.text import listed
from egg_icc.data.readers.typed import typed_column
from egg_icc.data.readers.vectors import Typed, type_columns
from egg_icc.errors import InputError

_MAX_LEVELS = 1000
_MESSAGE_COLUMN = re.compile(r"(?:(.+)_)?(?:message|msg|utterance)s?(?:_?(.+))?")
_AGENT = re.compile(r"alice|bob|agent_\d+")
_ABOUT_A_MESSAGE = re.compile(r"length|len|id|log_?p(rob)?s?|probs?|entropy|acc|count|time")
_RECORD_OF_PLAY = re.compile(
    r"(game|epoch|trial|seed|rep|repetition|generation|participant|subject|batch)_?(id|nr|no|num|number)?"
    r"|(round|run|step)_?(id|nr|no|num|number)|correct|acc|accuracy|loss|reward|log_?prob|entropy|timestamp"
)


@dataclass(frozen=True, eq=False)
class Language:
    """What the metrics take: long `[n, A]` attributes, and each speaker's messages as lists of symbols."""

    attributes: Tensor | None
    """None for a corpus, which has only messages."""
    messages: dict[str, list[list[int]]]
    vocabulary: list[str]
    """Each symbol as the table has it."""
    notes: list[str]
    columns: Typed | None = None
    """The attributes with their names and features, if the table has them."""


def read_language(
    path: Source,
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
    choices = parse_choices(columns, ("message", "name", *KINDS))
    table = read_table(path, choices, encoding, messages + attributes, _parse_own)
    if missing := [name for name in messages + attributes if name not in table.header]:
        raise InputError(f"{table.path}: the header lacks {listed(missing)}; it has {listed(table.header, 20)}")
    if given := table.given("message"):
        table, messages = _with_one_message(table, given, chosen(choices, "message")), ["message"]
    speakers = messages or _speakers(table)
    table = _with_messages(table, speakers)
    speaking = [table.columns[table.header.index(name)] for name in speakers]
    said, vocabulary, reading = read_symbols(table, speaking, symbols, eos or table.eos)
    note, rest = f"{listed(speakers)}: messages, {reading}", table.without(speaking)
    if items is not None:
        if not (names := table.find("item")) or names.cells != [name.strip() for name in items.names]:
            raise InputError(f"{table.path} no longer lists the run's items in order; add attribute columns to a copy")
        return Language(items.attribute_values(), said, vocabulary, [*table.notes, "item: the run's items", note])
    if attributes:
        rest = replace(table, columns=[table.columns[table.header.index(name)] for name in attributes])
    elif records := [column for column in rest.columns if _is_record(rest, column)]:
        left_out = f"{listed([one.name for one in records])}: a record of the play, left out (--attributes keeps it)"
        rest = replace(rest.without(records), notes=[*rest.notes, left_out])
    if not rest.columns:
        return Language(None, said, vocabulary, [*rest.notes, "no attributes", note])
    typed = type_columns(spread_lists(rest, None), None, _MAX_LEVELS, keep_all=bool(attributes) or rest.unit == "round")
    if not typed.attributes:
        raise InputError(f"{table.path} has no attribute columns ({'; '.join(typed.notes)})")
    values = [torch.from_numpy(x.values if x.numbers is None else x.values - x.values.min()) for x in typed.attributes]
    codes = [x if x.dtype == torch.long else value_codes(x.float()[:, None]) for x in values]
    return Language(torch.stack(codes, dim=1), said, vocabulary, [*typed.notes, note], typed)


def _parse_own(text: str, path: str) -> Table | None:
    return parse_json(text, path, _as_records) if is_json(text, path) else parse_objects_dump(text, path)


def _as_records(rows: list[Any]) -> list[Any]:
    """A row without a header is a message, or a message and its concepts, as in `["3.10.0", "0.4"]`."""
    pairs = [row for row in rows if isinstance(row, list) and len(row) == 2]
    joined = (isinstance(one, str) and re.fullmatch(r"[\d.]*", one) for pair in pairs for one in pair)
    if len(pairs) == len(rows) and all(joined) and any("." in one for pair in pairs for one in pair):
        pairs = [[re.findall(r"\d+", one) for one in pair] for pair in pairs]
    if len(pairs) < len(rows) or not all(isinstance(concepts, list) for _, concepts in pairs):
        return [{"message": row} for row in rows]
    # Concepts that are numbered across all attributes, and that change places or differ in number, are a set.
    places = {(place, str(one)) for _, concepts in pairs for place, one in enumerate(concepts)}
    move = isinstance(rows[0][1], str) and len(places) > len({concept for _, concept in places})
    if move or len({len(concepts) for _, concepts in pairs}) > 1:
        return [{"message": said, "concept:list": ";".join(map(str, some)) + ";"} for said, some in pairs]
    return [{"message": said} | {f"concept_{n}:category": one for n, one in enumerate(some)} for said, some in pairs]


def _with_one_message(table: Table, given: list[Column], order: list[str]) -> Table:
    """Several columns are the places of one message. Blank places pad a short message. If all are, it is missing."""
    message = replace(given[0], name="message")
    if len(given) > 1:
        places = zip(*(column.cells for column in sorted(given, key=lambda one: order.index(one.name))), strict=True)
        message = typed_column("message", [[cell for cell in row if not is_blank(cell)] or None for row in places])
    others = [column for column in table.without(given).columns if column.name != "message"]
    return replace(table, columns=[*others, message])


def _speakers(table: Table) -> list[str]:
    named = [one for one in table.given("") if _AGENT.fullmatch(one.name) or _MESSAGE_COLUMN.fullmatch(one.name)]
    found = [column for column in named if not _is_record(table, column)]
    if not (names := [column.name for column in found]):
        has = listed(table.header)
        raise InputError(f"{table.path} has no column called message (it has {has}); name one with --messages")
    numbered = len(names) > 1 and all(name[-1].isdigit() and not _AGENT.fullmatch(name) for name in names)
    if numbered and all(re.fullmatch(r"[^\s,;|]{0,3}", cell) for column in found for cell in column.distinct):
        raise InputError(
            f"{table.path}: are {listed(names)} the places of one message, or several speakers? "
            f"Give --columns message={','.join(names)} or --messages {' '.join(names)}"
        )
    return names


def _is_record(table: Table, column: Column) -> bool:
    """Whether a column tells of the play or of a message, and not of the item."""
    if column.role:
        return False
    if about := _MESSAGE_COLUMN.fullmatch(column.name):
        has_fractions = any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", cell) for cell in column.cells[:100])
        may_be_dotted = column.type != "number" and (not any(about.groups()) or bool(column.non_numbers))
        return (has_fractions and not may_be_dotted) or bool(_ABOUT_A_MESSAGE.fullmatch(about[2] or ""))
    of_a_sentence = column.name == "subject" and bool({"verb", "object", "predicate"} & {*table.header})
    return bool(_RECORD_OF_PLAY.fullmatch(column.name)) and not of_a_sentence


def _with_messages(table: Table, speakers: list[str]) -> Table:
    """A message that is missing is not an empty one, which is written `[]`."""
    said = zip(*(column.cells for column in table.columns if column.name in speakers), strict=True)
    if not (kept := [row for row, cells in enumerate(said) if not any(map(is_blank, cells))]):
        raise InputError(f"{table.path} has no row with a message in {listed(speakers)}")
    missing = f", of which {len(table) - len(kept):,} lack a message and are left out" if len(kept) < len(table) else ""
    return replace(table.rows(kept), notes=[f"{len(table):,} rows{missing}", *table.notes])
