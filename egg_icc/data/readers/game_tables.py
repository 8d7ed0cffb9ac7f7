"""Two ways into recorded games, one flat table or a folder of linked ones. Both give trials, lines and choices."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from unicodedata import normalize

from egg_icc.data.readers.options import Choices, chosen, with_roles
from egg_icc.data.readers.sources import Source, read_table
from egg_icc.data.readers.tables import Column, Table
from egg_icc.data.readers.text import folded, listed
from egg_icc.errors import InputError

ROLES = {
    "game": ("gameid",),
    "room": ("roomnum",),
    "stage": ("stagenum",),
    "condition": ("conditionid",),
    "trial": ("trialnum", "roundnum"),
    "repetition": ("repnum", "repetitionnum"),
    "context": (),
    "option_set": ("optionset",),
    "target": ("targetimg", "intendedname", "intendedobj"),
    "exclude": ("excluded",),
    "correct": (),
    "choice": ("choiceid",),
    "message": ("msg", "contents", "utterance", "text"),
    "role": ("sender",),
    "message_number": ("messagenumber",),
    "message_irrelevant": ("messageirrelevant",),
    "trial_id": ("trialid",),
}
"""Our word for each column that a user may name, and other headers for it."""
MEASURED = ("choice", "shown", "frozen_correct", "bag_of_words_correct", "recorded_correct", "forgetting")
"""Columns of our own `trials.csv`, which a copy of it keeps."""
PLAYERS = ("describer", "matchers")

_OF_A_TRIAL = ("repetition", "condition", "context", "option_set", "target", "exclude", "correct")
_OF_A_LINE = ("message", "role", "message_number", "message_irrelevant")
_ALL = tuple(dict.fromkeys((*ROLES, *PLAYERS, *MEASURED)))
_LINKED = {
    "trials": (("trial_id", "game", "trial", "target"), [name for name in _ALL if name not in _OF_A_LINE]),
    "messages": (("trial_id", "message"), ["trial_id", *_OF_A_LINE]),
    "choices": (("trial_id", "choice"), ["trial_id", "choice"]),
}
"""For each table, the columns that it needs, and all that are read from it."""


@dataclass(frozen=True)
class Linked:
    """A table of chat lines or of choices."""

    table: Table
    rows: dict[int, list[int]]
    """For a row of the trials, its rows here."""


@dataclass(frozen=True)
class GameTables:
    """Every column has our name for it."""

    trials: Table
    lines: Linked
    choices: Linked | None


def game_tables(source: Source, said: Choices, encoding: str | None) -> GameTables:
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(folder := Path(source).expanduser()):  # noqa: PTH112
        return _flat_table(source, said, encoding)
    if is_linked(folder):
        return _linked_tables(folder, said, encoding)
    if (folder / "trials.csv").is_file():
        return _flat_table(folder / "trials.csv", said, encoding)
    inner = sorted(str(path.parent) for depth in ("*", "*/*") for path in folder.glob(f"{depth}/trials.csv"))
    advice = f"give one data set: {listed(inner)}" if inner else "give a table, or a folder with that and messages.csv"
    raise InputError(f"{folder} has no trials.csv; {advice}")


def is_linked(folder: Path) -> bool:
    return (folder / "trials.csv").is_file() and (folder / "messages.csv").is_file()


def _linked_tables(folder: Path, said: Choices, encoding: str | None) -> GameTables:
    """`trials.csv`, `messages.csv` and perhaps `choices.csv`, whose rows are linked by `trial_id`."""
    tables, unused = {}, {*chosen(said, *ROLES, "ignore")}
    for name, (needed, read) in _LINKED.items():
        if (path := folder / f"{name}.csv").exists():
            table = read_table(path, [], encoding, [*_headers(needed), *unused])
            own = [(role, one) for role, _ in said for one in chosen(said, role) if one in table.header]
            tables[name] = _in_our_words(with_roles(table, own), needed, read)
            unused -= {*table.header}
    if unused:
        raise InputError(f"no table of {folder} has the column {listed(sorted(unused))}")
    trials, rows = tables.pop("trials"), dict[str, int]()
    trials.refuse(column := trials.column("trial_id"), trials.is_blank, "holds {}", "give each trial an id")
    for row, trial_id in enumerate(map(whole, column.cells)):
        if (earlier := rows.setdefault(trial_id, row)) != row:
            raise trials.error(row, f"trial_id {trial_id} is on {trials.unit} {trials.lines[earlier]} already")
    linked = {}
    for name, table in tables.items():
        column, groups = table.column("trial_id"), defaultdict(list)
        table.refuse(column, lambda cell: whole(cell) not in rows, "holds {}, which no row of trials.csv has")
        links = {cell: rows[whole(cell)] for cell in column.distinct}
        for row, (link, cell) in enumerate(zip(column.cells, table.column(_LINKED[name][0][1]).cells, strict=True)):
            if not table.is_blank(cell):
                groups[links[link]].append(row)
        linked[name] = Linked(table, groups)
    notes = [f"{Path(one.path).name} has {'; '.join(one.notes)}" for one in (trials, *tables.values())]
    if "role" not in tables["messages"].header:
        notes.append("every line counts as the describer's (if a column says who wrote it, give --columns role=THEIRS)")
    return GameTables(replace(trials, notes=notes), linked["messages"], linked.get("choices"))


def _flat_table(source: Source, said: Choices, encoding: str | None) -> GameTables:
    """A row is a trial. If a column says who wrote it, a row may be one of a trial's chat lines."""
    needed = ("game", "trial", "target", "message")
    table = read_table(source, said, encoding, _headers(needed))
    path = Path(table.path)
    advice = f". If it is linked to the messages.csv beside it, give their folder, {path.parent}"
    may_be_linked = "trial_id" in table.header and path.name == "trials.csv" and is_linked(path.parent)
    table = _in_our_words(table, needed, _ALL, advice if may_be_linked else "")
    cells, groups = {column.name: column.cells for column in table.columns}, defaultdict(list)
    same = str if is_ours(table) else cache(name_key)
    places = [map(same, cells[name]) for name in ("game", "room", "stage", "trial") if name in cells]
    for row, place in enumerate(zip(*places, strict=True)):
        groups[place].append(row)
    if "role" not in cells or len(groups) == len(table):
        each = Linked(table.without(filter(None, [table.find("role")])), {row: [row] for row in range(len(table))})
        return GameTables(table, each, each if "choice" in cells else None)

    trials = table.rows([rows[0] for rows in groups.values()])
    agreed = {name: [_agreed(table, name, rows) for rows in groups.values()] for name in _OF_A_TRIAL if name in cells}
    columns = [replace(column, cells=agreed.get(column.name, column.cells)) for column in trials.columns]
    notes = [*table.notes, f"a chat log of {len(trials):,} trials, in each of which the describer's lines are joined"]
    lines = [[row for row in rows if not table.is_blank(cells["message"][row])] for rows in groups.values()]
    if "choice" in cells:
        written = [*zip(*(cells[n] for n in ("message", "role", "message_number") if n in cells), strict=True)]
        if (once := [_once(rows, written) for rows in lines]) != lines:
            notes.append("lines that stand once for each of a trial's choices are read once")
        lines = once
    choices = Linked(table, dict(enumerate(groups.values()))) if "choice" in cells else None
    return GameTables(replace(trials, columns=columns, notes=notes), Linked(table, dict(enumerate(lines))), choices)


def _once(rows: list[int], written: Sequence[tuple[str, ...]]) -> list[int]:
    """Joining the lines with a group's choices repeats every line equally often."""
    counts, seen, kept = Counter(written[row] for row in rows), Counter[tuple[str, ...]](), []
    n_copies = math.gcd(*counts.values())
    for row in rows:
        seen[written[row]] += 1
        if seen[written[row]] <= counts[written[row]] // n_copies:
            kept.append(row)
    return kept


def _headers(roles: Collection[str]) -> list[str]:
    return [*roles, *(name for names in ROLES.values() for name in names), "game_id", "trial_num"]


def _in_our_words(table: Table, needed: Sequence[str], read: Sequence[str], advice: str = "") -> Table:
    """The columns that we know, each under our name for it. Its note names the others."""
    found = {}
    for ours in read:
        theirs = [name for name in table.header if re.sub("[_.]", "", name) in ROLES.get(ours, ())]
        if column := table.find(ours, *sorted(theirs, key="text".__eq__)):
            found[ours] = column
    if missing := [name for name in needed if name not in found]:
        has = f"it has {listed(table.header, 20)}. Give --columns {missing[0]}=THEIRS"
        raise InputError(f"{table.path}: the header lacks {', '.join(missing)}; {has}{advice}")
    used = [ours if one.name == ours else f"{one.heading} as {ours}" for ours, one in found.items()]
    notes = [f"{len(table):,} rows; read: {', '.join(used)}", *table.notes]
    if unread := [column.heading for column in table.without(found.values()).columns if column.heading]:
        notes.append(f"not read: {', '.join(unread)} (to read one, give --columns OURS=THEIRS)")
    for name in found.keys() & {"game", "room", "stage", "condition"}:
        plain = {cell: whole(normalize("NFKC", cell)) for cell in found[name].distinct}
        found[name] = replace(found[name], cells=[plain[cell] for cell in found[name].cells])
    # Whatever its type, a column such as `trial` is read as what it stands for.
    columns = [Column(ours, one.cells, "" if one.type == "text" else one.type) for ours, one in found.items()]
    return replace(table, columns=columns, notes=notes)


def _agreed(table: Table, name: str, rows: list[int]) -> str:
    """What the rows of one trial say. Some may be blank."""
    cells = table.column(name).cells
    given = [row for row in rows if not table.is_blank(cells[row])]
    first = cells[given[0]] if given else ""
    if other := [row for row in given if cells[row] != first and name_key(cells[row]) != name_key(first)]:
        raise table.error(other[0], f"this trial has another {name} on {table.unit} {table.lines[given[0]]}")
    return first


def is_ours(table: Table) -> bool:
    """In a copy of our own `trials.csv`, `Bank` and `bank` may be two items, and `NA` a third."""
    return "bag_of_words_correct" in table.header


def name_key(cell: str) -> str:
    """The same for all spellings of a name."""
    return whole(folded(cell))


def whole(cell: str) -> str:
    """R and pandas write `3.0` for 3 in a column that has a gap."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", cell) if cell.endswith((".0", ",0")) else cell
