"""Tables of items and the messages about them, from any source."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from egg_icc.data.items import Items
from egg_icc.data.languages import NAMES_A_LANGUAGE, NUMBERED, Language, attribute_codes
from egg_icc.data.layouts import MeaningRows
from egg_icc.data.readers.dumps import parse_dump, read_interaction
from egg_icc.data.readers.options import KINDS, Columns, chosen, parse_choices
from egg_icc.data.readers.reshaping import spread_lists
from egg_icc.data.readers.sources import Source, read_table
from egg_icc.data.readers.symbols import read_symbols
from egg_icc.data.readers.tables import Column, Table, column_name
from egg_icc.data.readers.text import listed
from egg_icc.data.readers.typed import typed_column
from egg_icc.data.readers.vectors import type_columns
from egg_icc.errors import InputError

_MAX_LEVELS = 1000
_MESSAGE_COLUMN = re.compile(r"(?:(.+)_)?(?:message|msg|utterance)s?(?:_?(.+))?")
_AGENT = re.compile(r"alice|bob|agent_\d+")
_ABOUT_A_MESSAGE = re.compile(r"length|len|id|log_?p(rob)?s?|probs?|entropy|acc|count|time")
_RECORD_OF_PLAY = re.compile(
    rf"{NAMES_A_LANGUAGE}|(game|trial|rep|repetition|batch){NUMBERED}"
    r"|(round|run|step)_?(id|nr|no|num|number)|correct|acc|accuracy|loss|reward|log_?prob|entropy|timestamp"
)


def read_language(
    path: Source,
    *,
    messages: Sequence[str] = (),
    attributes: Sequence[str] = (),
    by: Sequence[str] = (),
    symbols: str | None = None,
    eos: str | None = None,
    missing: Sequence[str] | None = None,
    widths: Sequence[int] = (),
    meaning_rows: MeaningRows = None,
    items: Items | None = None,
    columns: Columns = None,
    encoding: str | None = None,
) -> Language:
    """The options are the flags of `analyse`. `items` has the attributes for a run's `messages.csv`."""
    named = [*map(column_name, [*messages, *attributes, *by])]
    choices = parse_choices(columns, ("message", "name", *KINDS))
    read_stored = partial(read_interaction, widths=widths, rows=meaning_rows)
    table = read_table(path, choices, encoding, named, parse_dump, _as_records, missing, read_stored)
    if lacking := [name for name in named if name not in table.header]:
        raise InputError(f"{table.path}: the header lacks {listed(lacking)}; it has {listed(table.header, 20)}")
    if (widths or meaning_rows) and table.unit != "round":
        raise InputError("--widths and --meaning_rows are only for a stored Interaction")
    if given := table.given("message"):
        table = _with_one_message(table, given, chosen(choices, "message"))
    speakers = ["message"] if given else [*map(column_name, messages)] or _speakers(table)
    table = _with_messages(table, speakers)
    speaking = _named(table, speakers)
    labels = _named(table, by)
    rest = table.without([*speaking, *labels])
    language = replace(
        read_symbols(table, speaking, symbols, eos or table.eos),
        labels={column.heading: column.cells for column in labels},
        others={one.heading: one.cells for one in rest.without(_named(table, attributes)).given("")},
    )
    if items is not None:
        return language.about(items, table.path)
    rest = _keeping(rest, _named(table, attributes) or [one for one in rest.columns if not _is_record(table, one)])
    typed = type_columns(spread_lists(rest, None), None, _MAX_LEVELS, keep_all=bool(attributes) or rest.unit == "round")
    if not typed.attributes:
        return replace(language, notes=[*typed.notes, "no attributes", *language.notes])
    return replace(language, attributes=attribute_codes(typed), notes=typed.notes + language.notes, columns=typed)


def _named(table: Table, names: Sequence[str]) -> list[Column]:
    return [table.columns[table.header.index(column_name(name))] for name in names]


def _keeping(table: Table, kept: list[Column]) -> Table:
    unread = ", ".join(column.heading or "the index" for column in table.without(kept).columns)
    notes = [f"{unread}: left out (--attributes keeps a column)"] if unread else []
    return replace(table, columns=kept, notes=table.notes + notes)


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
    message = replace(given[0], heading="message")
    if len(given) > 1:
        places = zip(*(column.cells for column in sorted(given, key=lambda one: order.index(one.name))), strict=True)
        said = [[cell for cell in row if not table.is_blank(cell)] or None for row in places]
        message = typed_column("message", said)
    others = [column for column in table.without(given).columns if column.name != "message"]
    return replace(table, columns=[*others, message])


def _speakers(table: Table) -> list[str]:
    named = [one for one in table.given("") if _AGENT.fullmatch(one.name) or _MESSAGE_COLUMN.fullmatch(one.name)]
    found = [column for column in named if not _is_record(table, column)]
    if not (names := [column.name for column in found]):
        advice = "name one with --messages, or if each line is a message, add the first line: message"
        raise InputError(f"{table.path} has no column called message (it has {listed(table.header)}); {advice}")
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
    if not (kept := [row for row, cells in enumerate(said) if not any(map(table.is_blank, cells))]):
        raise InputError(f"{table.path} has no row with a message in {listed(speakers)}")
    lost = f", of which {len(table) - len(kept):,} lack a message and are left out (if NA is one, give --missing)"
    note = f"{len(table):,} rows{lost if len(kept) < len(table) else ''}"
    return replace(table.rows(kept), notes=[note, *table.notes])
