"""Tables that do not have one row for each item and one value in each cell, brought into that shape."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from shlex import quote
from unicodedata import normalize

from egg_icc.data.items import Items
from egg_icc.data.readers.cells import BRACKETED, MISSING, is_number
from egg_icc.data.readers.roles import NAME_COLUMNS, is_id, may_name, read_split
from egg_icc.data.readers.tables import Column, Table, check_cells, column_name
from egg_icc.data.readers.text import usual_spellings
from egg_icc.errors import InputError

_BARE_VECTOR = re.compile(r"-?\d+(?:\.\d+)?(?: +-?\d+(?:\.\d+)?)+")


def widened(table: Table, like: Items | None) -> Table:
    """A table with a row for each item and feature gets a row for each item. Any other is left as it is."""
    names = table.find(*NAME_COLUMNS, "cue")
    features = table.find("feature", "property", "attribute", "features", "feature_name")
    if not (names and features and (names.role or may_name(names)) and _is_long(table, names, features, like)):
        return table
    for column in (names, features):
        table.refuse(column, table.is_blank, "is empty ({})", "fill it in, or remove the row")
    (split, split_columns), value = read_split(table), table.find("value")
    unused = table.without([names, features, *split_columns, *filter(None, [value])]).columns
    if not value and (name := next((quote(one.name) for one in unused if not one.role and one.has_yes_and_no), None)):
        advice = f"give --columns value={name} or ignore={name}"
        raise InputError(f"{table.path}: {name} may say whether the feature is there; {advice}")
    entries, spelling = _entries(table, features, value), usual_spellings(names.cells)
    known = _features((feature for feature, _ in entries), like.attributes if like else None)
    items, first_rows = dict[str, dict[str, str]](), dict[str, int]()
    for row, (name, (feature, number)) in enumerate(zip(map(spelling.__getitem__, names.cells), entries, strict=True)):
        first = first_rows.setdefault(name, row)
        if (key := _feature_key(feature)) not in known:
            raise table.error(row, f"the known items have no feature {feature!r}")
        if items.setdefault(name, {}).setdefault(key, str(number)) != str(number):
            raise table.error(row, f"{name} has another value for {feature} on an earlier line")
        if split and split[row] != split[first]:
            raise table.error(row, f"{name} has another split on an earlier line")
    check_cells(table.path, len(items) * len(known))
    columns = [Column("name", [*items], role="name")]
    columns += [Column("split", [split[row] for row in first_rows.values()], role="split")] if split else []
    for key, feature in known.items():
        columns.append(Column(feature, [item.get(key, "0") for item in items.values()], "number", "number"))
    note = f"{len(table):,} rows, one for each {names.name} and {features.name}"
    if unread := ", ".join(column.heading or "the unnamed first column" for column in unused):
        note += f"; left out: {unread} (--columns value=COLUMN weighs the features)"
    lines = [table.lines[row] for row in first_rows.values()]
    return replace(table, columns=columns, lines=lines, notes=[*table.notes, note])


def _is_long(table: Table, names: Column, features: Column, like: Items | None) -> bool:
    if like:
        return all(column_name((one.member_of or [one.name])[0]) != features.name for one in like.schema)
    n_pairs = len({*zip(names.cells, features.cells, strict=True)})
    is_long = bool(features.role) or (len(names.distinct) <= 0.6 * len(table) and n_pairs >= 0.9 * len(table))
    if not is_long and len(names.distinct) < 0.8 * len(table):
        question = f"is there a row for each {names.name} and {features.name}, or for each item?"
        raise InputError(f"{table.path}: {question} Give --columns feature={features.name} or category={features.name}")
    return is_long


def _entries(table: Table, features: Column, value: Column | None) -> list[tuple[str, float]]:
    """A feature is 1 where it is listed, or has its `value`. A value that is text becomes part of its name."""
    if value is None:
        return [(name, 1) for name in features.cells]
    if value.is_yes_or_no or all(cell.casefold() in MISSING for cell in value.non_numbers):
        numbers = map(float, table.booleans(value) if value.is_yes_or_no else table.numbers(value))
        return [*zip(features.cells, numbers, strict=True)]
    table.refuse(value, table.is_blank, "is empty ({})", f"fill it in, or give --columns ignore={quote(value.name)}")
    return [(f"{name}={cell}", 1) for name, cell in zip(features.cells, value.cells, strict=True)]


@lru_cache(2**16)
def _feature_key(name: str) -> str:
    """The same for `Has fur.` and `has_fur`."""
    words = normalize("NFKC", name).casefold().replace("-", " ").split()
    return re.sub(r"\.(?==|$)", "", "_".join(words)) or name


def _features(found: Iterable[str], known: Iterable[str] | None) -> dict[str, str]:
    """The name of each feature under its key: those that are `known`, else those `found`, in their usual spelling."""
    names = known or sorted({*usual_spellings(found, _feature_key).values()}, key=_feature_key)
    return {_feature_key(name): name for name in names}


def spread_lists(table: Table, like: Items | None) -> Table:
    """Vectors such as `[2, 0, 1]` get a column for each place, and sets such as `a;c` one for each word."""
    known: dict[str, list[str]] = {}
    for attribute in like.schema if like else ():
        name, member = attribute.member_of or (attribute.name, "")
        known.setdefault(column_name(name), []).append(member)
    return replace(table, columns=[new for old in table.columns for new in _spread(table, old, known.get(old.name))])


def _spread(table: Table, column: Column, known: list[str] | None) -> list[Column]:
    name, rows, advice = column.heading, range(len(table)), f"give --columns ignore={quote(column.name)}"
    is_list = column.role == "list" or column.type == "list"
    is_a_label = column.name in ("", "split", *NAME_COLUMNS) and not is_list
    if known == [""] or column.role not in ("", "list") or is_a_label:
        return [column]
    if not known and len(column.parts(0)) > 1 and all(_is_vector(column, row) for row in rows):
        vectors = [*map(column.parts, rows)]
        if uneven := [row for row in rows if len(vectors[row]) != len(vectors[0])]:
            counts = f"{len(vectors[uneven[0]])} values, not {len(vectors[0])}"
            raise table.error(uneven[0], f"column {name!r} lists {counts}; or {advice}")
        places = enumerate(zip(*vectors, strict=True))
        return [Column(f"{name}_{place}", [*cells], "number") for place, cells in places]
    if not (is_list or known or _holds_sets(column, ";|") or (_holds_sets(column, ",") and is_id(column))):
        return [column]
    table.refuse(column, table.missing.__contains__, "is empty ({})", f"fill it in, or {advice}")
    words = [_members(column, row, ";|,") for row in rows]
    members = _features(chain(*words), known)
    check_cells(table.path, len(members) * len(table))
    if new := [(row, word) for row in rows for word in words[row] if _feature_key(word) not in members]:
        raise table.error(new[0][0], f"the known items have no {name} {new[0][1]!r}")
    sets = [{*map(_feature_key, some)} for some in words]
    return [
        Column(f"{name}={word}", [str(int(key in some)) for some in sets], "number", "number", (name, word))
        for key, word in members.items()
    ]


def _is_vector(column: Column, row: int) -> bool:
    """One with a gap counts too, so that the gap is refused."""
    if _BARE_VECTOR.fullmatch(cell := column.cells[row]):
        return not is_number(cell)
    is_list = BRACKETED.fullmatch(cell) or (column.role == "list" and not {*cell} & {*";|"})
    return bool(is_list) and all(
        not word or is_number(word) or word.casefold() in MISSING for word in column.parts(row)
    )


def _members(column: Column, row: int, separators: str) -> list[str]:
    parts = column.parts(row) if column.type == "list" else re.split(f"[{separators}]", column.cells[row])
    return [member for part in parts if (member := part.strip(" []'\""))]


def _holds_sets(column: Column, separators: str) -> bool:
    """Whether most cells have several parts, and the parts recur."""
    top = column.cells[:100]
    if sum(not {*separators}.isdisjoint(cell) and not is_number(cell) for cell in top) <= len(top) / 2:
        return False
    members = [member for row in range(len(column.cells)) for member in _members(column, row, separators)]
    return len({*members}) < len(members) / 2 and not all(map(is_number, {*members}))  # 0|1 is not 1|0
