"""Tables of recorded reference games."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

from egg_icc.data.readers.cells import MISSING, is_blank
from egg_icc.data.readers.options import Columns, chosen, parse_choices
from egg_icc.data.readers.sources import Source, read_table
from egg_icc.data.readers.tables import Column, Table, column_name
from egg_icc.data.readers.text import folded, listed, usual_spellings
from egg_icc.errors import InputError

MAX_REPETITIONS = 100
ROLES = ("game", "trial", "repetition", "context", "target", "message", "correct", "role")

_NEEDED = ("game", "trial", "target", "message")
_OTHER_NAMES = {
    "game": ("gameid",),
    "trial": ("trialnum", "roundnum"),
    "repetition": ("repnum", "repetitionnum"),
    "target": ("targetimg", "intendedname", "intendedobj"),
    "message": ("msg", "contents", "utterance"),
    "role": ("sender",),
}
_DESCRIBERS = ("speaker", "director", "describer", "sender")
_TEXTS = ("game", "context", "target", "message", "choice", "shown")
_OUTCOMES = ("correct", "frozen_correct", "bag_of_words_correct", "recorded_correct")


def read_recorded(
    path: Source, columns_given: Columns = None, encoding: str | None = None
) -> tuple[list[dict[str, Any]], list[str]]:
    """Each trial's fields, in the order of play, and notes on how they were read.

    The table needs `game`, `trial`, `target` and `message`. Without a `repetition` column, a trial's repetition is the
    number of times that its target has come up.
    """
    choices = parse_choices(columns_given, (*ROLES, "describer", "ignore"))
    known = [*_NEEDED, *(name for names in _OTHER_NAMES.values() for name in names)]
    table = _one_row_a_trial(_in_our_words(read_table(path, choices, encoding, known)), chosen(choices, "describer"))
    found = {column.name: column for column in table.columns}
    table.refuse(found["game"], lambda game: not game or game.casefold() in MISSING, "holds {}", "say which game it is")
    fields: dict[str, list[Any]] = {name: found[name].cells if name in found else [""] * len(table) for name in _TEXTS}
    fields |= {name: _optional(table, name, Table.booleans) for name in _OUTCOMES}
    fields |= {"forgetting": _optional(table, "forgetting", Table.numbers), "trial": table.integers(found["trial"])}
    fields["repetition"] = table.integers(found["repetition"]) if "repetition" in found else [None] * len(table)
    for name in () if _is_ours(table) else ("game", "target"):
        fields[name] = [*map(usual_spellings(fields[name], lambda cell: _whole(folded(cell))).get, fields[name])]

    rows: dict[tuple[str, int], int] = {}
    for row, (game, number) in enumerate(zip(fields["game"], fields["trial"], strict=True)):
        if (earlier := rows.setdefault((game, number), row)) != row:
            advice = "in a chat log, name the column that says who wrote each line, with --columns role=THEIRS"
            raise table.error(row, f"game {game} has trial {number} already, on line {table.lines[earlier]}; {advice}")
    trials, times, counts_from_zero = [], Counter[tuple[str, str]](), 0 in fields["repetition"]
    for game, number in sorted(rows, key=lambda key: (len(key[0]), key[0].casefold(), *key)):
        trial = {name: values[rows[game, number]] for name, values in fields.items()}
        times[game, trial["target"]] += 1
        given = trial["repetition"]
        trial["repetition"] = times[game, trial["target"]] if given is None else given + counts_from_zero
        if not 1 <= trial["repetition"] <= MAX_REPETITIONS:
            raise table.error(rows[game, number], f"the repetition must be from 1 to {MAX_REPETITIONS}")
        trials.append(trial)
    return trials, table.notes


def _in_our_words(table: Table) -> Table:
    """Only the columns that we know, each under our name for it."""
    found = {}
    for ours in dict.fromkeys((*ROLES, *_TEXTS, *_OUTCOMES, "forgetting")):
        theirs = [name for name in table.header if name.replace("_", "") in _OTHER_NAMES.get(ours, ())]
        if column := table.find(ours, *theirs):
            found[ours] = column
    if missing := [name for name in _NEEDED if name not in found]:
        has = f"it has {listed(table.header, 20)}. Give --columns {missing[0]}=THEIRS"
        raise InputError(f"{table.path}: the header lacks {', '.join(missing)}; {has}")
    used = [ours if one.name == ours else f"{one.name} as {ours}" for ours, one in found.items() if ours in ROLES]
    found["game"] = replace(found["game"], cells=[_whole(normalize("NFKC", cell)) for cell in found["game"].cells])
    # Whatever its type, a column such as `trial` is read as what it stands for.
    columns = [Column(ours, one.cells, "number" if one.type == "number" else "") for ours, one in found.items()]
    return replace(table, columns=columns, notes=[f"{len(table):,} rows; read: {', '.join(used)}", *table.notes])


def _one_row_a_trial(table: Table, describers: list[str]) -> Table:
    """In a chat log, the describer's lines are joined. Rows without a target are left out."""
    cells, trials = {column.name: column.cells for column in table.columns}, defaultdict(list)
    for row, (game, trial) in enumerate(zip(cells["game"], cells["trial"], strict=True)):
        trials[game, _whole(trial)].append(row)
    if "role" in cells and len(trials) < len(table):
        roles = [column_name(folded(cell)) for cell in cells["role"]]
        if not {*(describers := describers or [*_DESCRIBERS])} & {*roles}:
            advice = "Give --columns describer=ROLE"
            raise InputError(f"{table.path}: which of {listed(sorted({*roles}))} describes? {advice}")
        for rows in trials.values():
            for name in {*cells} & {"repetition", "context", "target", "correct"}:
                cells[name][rows[0]] = _agreed(table, name, cells[name], rows)
            lines = (cells["message"][row] for row in rows if roles[row] in describers)
            cells["message"][rows[0]] = " ".join(line for line in lines if not is_blank(line))
        table.notes.append(f"a chat log of {len(trials):,} trials, in each of which the describer's lines are joined")
    firsts = [rows[0] for rows in trials.values()] if "role" in cells else [*range(len(table))]
    is_target = bool if _is_ours(table) else lambda cell: not is_blank(cell)
    if not (kept := [row for row in firsts if is_target(cells["target"][row])]):
        raise table.error(0, "column 'target' is empty")
    if left := sorted({*firsts} - {*kept}):
        table.notes.append(f"{len(left):,} rows without a target are left out, such as line {table.lines[left[0]]}")
    return table.rows(kept)


def _agreed(table: Table, name: str, cells: list[str], rows: list[int]) -> str:
    """What the rows of one trial say. Some may be blank."""
    given = [row for row in rows if not is_blank(cells[row])]
    if other := [row for row in given if _whole(folded(cells[row])) != _whole(folded(cells[given[0]]))]:
        raise table.error(other[0], f"this trial has another {name} on line {table.lines[given[0]]}")
    return cells[given[0]] if given else ""


def _optional(table: Table, name: str, read: Callable[[Table, Column], Sequence[Any]]) -> list[Any]:
    if not (column := table.find(name)):
        return [None] * len(table)
    rows = [row for row, cell in enumerate(column.cells) if cell and cell.casefold() not in MISSING]
    filled = replace(table, columns=[column]).rows(rows)
    values = dict(zip(rows, read(filled, filled.columns[0]), strict=True))
    return [values.get(row) for row in range(len(table))]


def _is_ours(table: Table) -> bool:
    """In a copy of our own `trials.csv`, `Bank` and `bank` may be two items, and `NA` a third."""
    return "bag_of_words_correct" in table.header


def _whole(cell: str) -> str:
    """R and pandas write `3.0` for 3 in a column that has a gap."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", cell)
