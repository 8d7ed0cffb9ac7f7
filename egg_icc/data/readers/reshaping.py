"""Tables that do not have one row for each item and one value in each cell, brought into that shape."""

import re
from collections.abc import Callable
from dataclasses import replace
from unicodedata import normalize

from egg_icc.data.items import Items
from egg_icc.data.readers.headers import declared
from egg_icc.data.readers.ids import NAME_COLUMNS
from egg_icc.data.readers.numbers import is_number
from egg_icc.data.readers.packed import check_cells
from egg_icc.data.readers.parts import holds_a_split, read_split
from egg_icc.data.readers.tables import MISSING, NOT_AVAILABLE, Table, truth
from egg_icc.data.readers.text import usual_spellings
from egg_icc.errors import InputError

_FEATURE_COLUMNS = ("feature", "property", "attribute", "features", "feature_name")
_BARE_LIST = re.compile(r"-?\d+(?:\.\d+)?(?: +-?\d+(?:\.\d+)?)+")
_SEPARATORS = re.compile(r"[\s,;|]+")
_BRACKETED = re.compile(r"(?:tensor|array)?[\[(](.*?)[\])](?:,\s*(?:device|dtype|grad_fn)=.*)?", re.DOTALL)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_NO_DECIMALS = re.compile(r"(?<=[0-9])\.0*$")


def words(cell: str) -> list[str]:
    """The parts of `3 14 2`, `3,14,2` or `[3., 14., 2.]`, also as torch and NumPy print them."""
    if bracketed := _BRACKETED.fullmatch(_NUMPY_SCALAR.sub(r"\1", cell)):
        cell = re.sub("['\"]", "", bracketed[1].lstrip("[(").rstrip("])"))
    return [_NO_DECIMALS.sub("", word) if "." in word else word for word in _SEPARATORS.split(cell) if word]


def long_columns(table: Table, like: Items | None, said: bool) -> tuple[str, str] | None:
    """The columns of names and of features, if the table has a row for each item and feature."""
    names = next((name for name in (*NAME_COLUMNS, "cue") if name in table), None)
    features = next((name for name in _FEATURE_COLUMNS if name in table), None)
    if names is None or features is None:
        return None
    if like is not None:
        return (names, features) if features not in {n.partition("=")[0] for n in like.attributes} else None
    n_names, n_pairs = len({*table[names]}), len({*zip(table[names], table[features], strict=True)})
    if said or (n_names <= 0.6 * len(table) and n_pairs >= 0.9 * len(table)):
        return names, features
    if n_names < 0.8 * len(table):
        raise InputError(
            f"{table.path}: is there a row for each {names} and {features}, or for each item? "
            f"Give --columns feature={features} or category={features}"
        )
    return None


def from_long(table: Table, names: str, features: str, like: Items | None) -> tuple[Table, list[str]]:
    """A feature is 1 where it is listed, or has its `value`. A value that is text becomes part of its name."""
    for column in (names, features):
        if gaps := [row for row, cell in enumerate(table[column]) if not cell or cell in NOT_AVAILABLE]:
            raise table.error(gaps[0], f"column {column!r} is empty; fill it in, or remove the row")
    listed, values = [_spelt(cell) for cell in table[features]], ["1"] * len(table)
    if (split := read_split(table)) is not None:
        others = {name: cells for name, cells in table.columns.items() if not holds_a_split(table, name)}
        table = replace(table, columns=others | {"split": split})
    unused = [column for column in table.columns if column not in (names, features, "value", "split")]
    for column in [] if "value" in table else unused:
        if not declared(column)[1] and {*map(truth, {*table[column]})} == {True, False}:
            advice = f"give --columns value={column} or ignore={column}"
            raise InputError(f"{table.path}: {column} may say whether the feature is there; {advice}")
    if "value" in table and None not in map(truth, {*table["value"]}):
        values = [repr(float(yes)) for yes in table.booleans("value")]
    elif "value" in table and all(is_number(cell) or cell.casefold() in MISSING for cell in {*table["value"]}):
        values = [*map(repr, table.numbers("value"))]
    elif "value" in table:
        if gaps := [row for row, cell in enumerate(table["value"]) if not cell or cell in NOT_AVAILABLE]:
            raise table.error(gaps[0], "column 'value' is empty; fill it in, or give --columns ignore=value")
        listed = [f"{feature}={_spelt(value)}" for feature, value in zip(listed, table["value"], strict=True)]
    spelling, first = usual_spellings(table[names]), dict[str, int]()
    for row, name in enumerate(table[names]):
        first.setdefault(spelling[name], row)
    known, places = (
        sorted({*listed}) if like is None else [*like.attributes],
        {name: place for place, name in enumerate(first)},
    )
    check_cells(table.path, len(first) * len(known))
    columns = {feature: [""] * len(first) for feature in known}
    for row, (name, feature, value) in enumerate(zip(table[names], listed, values, strict=True)):
        if feature not in columns:
            raise table.error(row, f"the known items have no feature {feature!r}")
        if columns[feature][places[spelling[name]]] not in ("", value):
            raise table.error(row, f"{name} has another value for {feature} on an earlier line")
        columns[feature][places[spelling[name]]] = value
        if "split" in table and table["split"][row].casefold() != table["split"][first[spelling[name]]].casefold():
            raise table.error(row, f"{name} has another split on an earlier line")
    wide = table.rows([*first.values()])
    kept = {"name": [*first], **({"split": wide["split"]} if "split" in wide else {})}
    kept |= {f"{feature}:number": [cell or "0" for cell in cells] for feature, cells in columns.items()}
    note = f"{len(table):,} rows, one for each {names} and {features}"
    note += (
        f"; {len(unused)} other columns left out (--columns value=COLUMN would weigh the features)" if unused else ""
    )
    return replace(wide, columns=kept, vouched=True), [note]


def _spelt(feature: str) -> str:
    """One spelling for each feature, as for a column's name: `Has fur.` is `has_fur`."""
    return "_".join(normalize("NFKC", feature).casefold().replace("-", " ").split()).removesuffix(".") or feature


def spread_lists(table: Table, like: Items | None, is_id: Callable[[str], bool]) -> Table:
    """Vectors such as `[2, 0, 1]` get a column for each place, and sets such as `a;c` one for each word."""
    columns: dict[str, list[str]] = {}
    for column, cells in table.columns.items():
        name, kind = declared(column)
        known = [] if like is None else [one for one in like.attributes if one.startswith(f"{name}=")]
        if kind not in ("", "list") or column in ("", "split", *NAME_COLUMNS) or (like and name in like.attributes):
            columns[column] = cells
        elif len(words(cells[0])) > 1 and all(_is_vector(cell, said=bool(kind)) for cell in cells):
            vectors = [words(cell) for cell in cells]
            if uneven := [row for row, values in enumerate(vectors) if len(values) != len(vectors[0])]:
                counts = f"{len(vectors[uneven[0]])} values, not {len(vectors[0])}"
                raise table.error(uneven[0], f"column {name!r} lists {counts}; or give --columns ignore={name}")
            columns |= {f"{name}_{place}": [*one] for place, one in enumerate(zip(*vectors, strict=True))}
        elif kind or known or (_holds_sets(cells, ";|") or (_holds_sets(cells, ",") and is_id(column))):
            if gap := next((row for row, cell in enumerate(cells) if cell in NOT_AVAILABLE), -1) + 1:
                raise table.error(gap - 1, f"column {name!r} is empty; fill it in, or give --columns ignore={name}")
            sets = [{*map(_spelt, _members(cell, ";|,"))} for cell in cells]
            members = [one.removeprefix(f"{name}=") for one in known] or sorted(set().union(*sets))
            check_cells(table.path, len(members) * len(table))
            if new := [(row, one) for row, some in enumerate(sets) for one in sorted(some.difference(members))]:
                raise table.error(new[0][0], f"the known items have no {name} {new[0][1]!r}")
            columns |= {f"{name}={one}:number": [str(int(one in some)) for some in sets] for one in members}
        else:
            columns[column] = cells
    return replace(table, columns=columns)


def _is_vector(cell: str, said: bool) -> bool:
    """One with a gap counts too, so that the gap is refused. `said` is whether the user has called it a list."""
    if _BARE_LIST.fullmatch(cell):
        return not is_number(cell)
    is_list = bool(_BRACKETED.fullmatch(cell)) or (said and not {*cell} & {*";|"})
    return is_list and all(is_number(word) or word.casefold() in MISSING for word in words(cell))


def _members(cell: str, separators: str) -> list[str]:
    return [member for part in re.split(f"[{separators}]", cell) if (member := part.strip(" []'\""))]


def _holds_sets(cells: list[str], separators: str) -> bool:
    """Whether most cells have several parts, and the parts recur."""
    if (
        sum(any(mark in cell for mark in separators) and not is_number(cell) for cell in cells[:100])
        <= len(cells[:100]) / 2
    ):
        return False
    members = [member for cell in cells for member in _members(cell, separators)]
    return len({*members}) < len(members) / 2 and not all(map(is_number, {*members}))  # 0|1 is not 1|0
