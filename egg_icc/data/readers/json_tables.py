"""JSON and JSON lines: records, columns or lists of values, perhaps under the names of their parts."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from egg_icc.data.readers.cells import PLAIN_NUMBER
from egg_icc.data.readers.headers import stands_out
from egg_icc.data.readers.roles import SPLITS
from egg_icc.data.readers.tables import Column, Table, check_cells, column_name
from egg_icc.data.readers.text import listed
from egg_icc.data.readers.typed import typed_column
from egg_icc.errors import InputError

AsRecord = Callable[[list[Any]], list[Any]]
_START = re.compile(r'\s*(\{\s*"|\[\s*["{\[]|\[[-\d., ]*\]\s*(\[|\Z))')
_SPACE = re.compile(r"\s*")
_MAX_DEPTH = 32
_HEADER_KEYS = ("attributes", "columns")


def is_json(text: str, path: str) -> bool:
    return path.lower().endswith((".json", ".jsonl", ".ndjson")) or bool(_START.match(text))


def parse_json(text: str, path: str, as_record: AsRecord = list, keys: Sequence[str] = ()) -> Table:
    """`as_record` may name the values of rows that have no header. `keys` lead to the part that holds the rows."""
    check_cells(path, text.count(",") + text.count("\n"))
    documents, lines = _documents(text, path)
    for key in keys:
        documents = [_under_key(document, key, path) for document in documents]
    first = documents[0]
    is_one_row = path.lower().endswith((".jsonl", ".ndjson")) and not _holds_rows(first)
    if len(documents) > 1 or is_one_row:
        table, rows, header = Table(path, [], lines), documents, None
    else:
        rows, header, labels = _contents(first, path)
        table = Table(path, [typed_column(*label) for label in labels.items()], range(1, len(rows) + 1), "row")
    if not rows:
        raise InputError(f"{path} has no rows")
    rows = rows if header or isinstance(rows[0], dict) else as_record(rows)
    if odd := [row for row, one in enumerate(rows) if not isinstance(one, dict if type(rows[0]) is dict else list)]:
        raise table.error(odd[0], f"every row must be an object, or every row a list, but this is {rows[odd[0]]!r:.60}")
    if isinstance(rows[0], list):
        return _from_lists(table, rows, header)
    records = [*map(_flattened, rows)]
    names = dict.fromkeys(key for record in records for key in record)
    check_cells(path, len(names) * len(records))
    return replace(table, columns=[_column(key, [one.get(key) for one in records]) for key in names] + table.columns)


def _documents(text: str, path: str) -> tuple[list[Any], list[int]]:
    """Each value at the top of the text, and its line."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError(f"an object has a key twice, among {listed([*found])}")
        return found

    decoder, documents, lines, start, end = json.JSONDecoder(object_pairs_hook=unique), [], [1], 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        lines.append(lines[-1] + text.count("\n", start, start := space.end()))
        try:
            document, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {getattr(error, 'lineno', lines[-1])}: not valid JSON ({error})") from error
        documents.append(document)
    if not documents:
        raise InputError(f"{path} is empty")
    level = documents
    for _ in range(_MAX_DEPTH):
        inner = (one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list))
        level = [one for values in inner for one in values if isinstance(one, dict | list)]
    if level:
        raise InputError(f"{path} nests lists or objects more than {_MAX_DEPTH} deep")
    return documents, lines[1:]


def _under_key(document: Any, key: str, path: str) -> Any:
    parts = {column_name(name): part for name, part in document.items()} if isinstance(document, dict) else {}
    if key not in parts:
        raise InputError(f"{path} has no key {key}; it has {listed([*parts], 20) or 'none'}")
    return parts[key]


def _contents(document: Any, path: str) -> tuple[list[Any], Any, dict[str, list[Any]]]:
    """The rows of one document, their header if it stands apart, and their `split` or their names."""
    if isinstance(document, list):
        return document, None, {}
    if not isinstance(document, dict) or not document:
        raise InputError(f"{path} holds {document!r:.60}, and no rows")
    header = next((document[key] for key in _HEADER_KEYS if isinstance(document.get(key), list)), None)
    for holder in (one for one in (document, *document.values()) if isinstance(one, dict)):
        named = [key for part in SPLITS for key in holder if key.casefold() == part]
        if parts := {key: holder[key] for key in named if _holds_rows(holder[key])}:
            split = [key for key, rows in parts.items() for _ in rows]
            return [row for rows in parts.values() for row in rows], header, {"split": split}
    values = [*document.values()]
    if len(tables := [one for one in values if _holds_rows(one)]) == 1 and (header or isinstance(tables[0][0], dict)):
        index = document.get("index")  # pandas's
        return tables[0], header, {"": index} if isinstance(index, list) and len(index) == len(tables[0]) else {}
    if all(isinstance(one, list) and len(one) == len(values[0]) for one in values):
        if len(values) == 1 and _holds_rows(values[0]):
            return values[0], None, {}
        if not all(isinstance(cell, int | float) for one in values for cell in one) or len(values) == 1:
            return [[*row] for row in zip(*values, strict=True)], [*document], {}
    elif all(isinstance(one, dict) and one.keys() == values[0].keys() for one in values):
        inner = [[one[key] for one in values] for key in values[0]]
        by_column, by_row = _are_columns([[*one.values()] for one in values]), _are_columns(inner)
        if all(map(str.isdecimal, values[0])) or (by_column and not by_row):
            return inner, [*document], {"": [*values[0]]}
        if all(map(str.isdecimal, document)) or (by_row and not by_column):
            return values, None, {"": [*document]}
    advice = 'save a list with an object for each row, as to_json(orient="records") does'
    if with_rows := [column_name(key) for key in document if _holds_rows(document[key])]:
        advice = f"give --columns key={with_rows[0]} if that key holds the rows, or {advice}"
    raise InputError(f"{path}: are {listed([*document])} rows, columns, or neither? To say, {advice}")


def _holds_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, list | dict) for row in value)


def _are_columns(lists: list[list[Any]]) -> bool:
    """No column mixes text with other values."""
    return all(len({isinstance(value, str) for value in values}) == 1 for values in lists)


def _from_lists(table: Table, rows: list[list[Any]], header: list[Any] | None) -> Table:
    width = len(header or rows[0])
    if uneven := [row for row, values in enumerate(rows) if len(values) != width or not values]:
        raise table.error(uneven[0], f"{len(rows[uneven[0]])} values, but the first row has {width}")
    if not header and all(isinstance(value, str) for value in rows[0]):
        top = [[*map(str, values)] for values in rows[:100]]
        if stands_out(top[0], top[1:]) or not _are_columns([[*pair] for pair in zip(*rows[:2], strict=True)]):
            raise table.error(0, 'is this a header? Put it under "columns" and the rows under "data", or save objects')
    are_numbers = not header and all(isinstance(value, int | float) for values in rows for value in values)
    if are_numbers and (array := np.array(rows)).dtype.kind in "biuf":
        return replace(table, array=array)
    columns = map(_column, map(str, header or [f"a{place}" for place in range(width)]), zip(*rows, strict=True))
    return replace(table, columns=[*columns, *table.columns])


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """`{"size": {"w": 2}}` has the column `size.w`."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        inner = _flattened(value) if isinstance(value, dict) else {"": value}
        flat |= {f"{key}.{more}" if more else key: one for more, one in inner.items()}
    return flat


def _column(key: str, values: Any) -> Column:
    """A CSV that was turned into JSON has its numbers in quotes. They count as numbers, unless that would merge any."""
    column = typed_column(key.strip(), values)
    numbers = {float(cell) for cell in column.distinct if PLAIN_NUMBER.fullmatch(cell) and not re.match(r"0\d", cell)}
    return replace(column, type="number") if len(numbers) == len(column.distinct.keys() - {""}) else column
