"""What a user may say of a table's columns, so that nothing has to be guessed: `--columns`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from egg_icc.data.readers.tables import Table, column_name
from egg_icc.data.readers.text import listed
from egg_icc.errors import InputError

KINDS = ("category", "exact", "number", "list", "ignore")
NO_COLUMNS = ("sheet", "key", "describer")
"""Roles that name something other than a column."""

Columns = str | Iterable[str] | Mapping[str, str] | None
"""`"name=word ignore=a,b"`, a list of such words, or `{"name": "word"}`."""
Choices = list[tuple[str, str]]
"""Pairs of our word for a role, and the columns that have it."""


def parse_choices(columns: Columns, roles: Collection[str]) -> Choices:
    """`roles` are the words that this kind of table knows."""
    if isinstance(columns, Mapping):
        columns = [f"{ours}={theirs}" for ours, theirs in columns.items()]
    choices = []
    for word in columns.split() if isinstance(columns, str) else columns or ():
        ours, _, theirs = word.partition("=")
        if column_name(ours) not in (*roles, "sheet", "key") or not theirs.strip():
            known = f"{', '.join(roles)}, key and sheet"
            raise InputError(f"--columns takes OURS=THEIRS, with OURS among {known}, not {word!r}")
        choices.append((column_name(ours), re.sub(r"\A'(.+)'\Z", r"\1", theirs)))  # advice quotes some for a shell
    return choices


def chosen(choices: Choices, *roles: str) -> list[str]:
    return [column_name(name) for role, theirs in choices if role in roles for name in theirs.split(",")]


def with_roles(table: Table, choices: Choices) -> Table:
    """Each column gets the role that its header gives, as in `legs:number`, or else the user. Ignored ones go."""
    columns = []
    for column in table.columns:
        name, _, kind = (part.strip("_ ") for part in column.heading.rpartition(":"))
        kind = kind.casefold()
        columns.append(replace(column, heading=name, role=kind) if name and kind in KINDS else column)
    names, roles = Counter(column.name for column in columns), dict[str, str]()
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{table.path}: two columns are called {twice[0]!r}")
    for role, theirs in choices:
        whole = column_name(theirs)  # a name may hold a comma
        if role not in NO_COLUMNS:
            roles |= dict.fromkeys([whole] if whole in names else chosen([(role, theirs)], role), role)
    if missing := [name for name in roles if name not in names]:
        raise InputError(f"{table.path}: the header lacks {listed(missing)}; it has {listed([*names], 20)}")
    table = replace(table, columns=[replace(column, role=roles.get(column.name, column.role)) for column in columns])
    said = ", ".join(f"{column.heading} as {column.role}" for column in table.columns if column.name in roles)
    notes = [*table.notes, f"as you said: {said}"] if said else table.notes
    return replace(table.without(table.given("ignore")), notes=notes)
