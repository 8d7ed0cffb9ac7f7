"""Tables of recorded reference games."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from egg_icc.data.readers.headers import column_name
from egg_icc.data.readers.options import Columns, Reading
from egg_icc.data.readers.tables import MISSING, NOT_AVAILABLE, Table, read_table
from egg_icc.data.readers.text import usual_spellings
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


def _optional(table: Table, name: str, read: Callable[[Table, str], Sequence[Any]]) -> list[Any]:
    rows = [row for row, cell in enumerate(table.columns.get(name, [])) if cell and cell.casefold() not in MISSING]
    filled = Table(table.path, {name: [table[name][row] for row in rows]}, [table.lines[row] for row in rows])
    values = dict(zip(rows, read(filled, name), strict=True)) if rows else {}
    return [values.get(row) for row in range(len(table))]


def _load(path: str | Path, reading: Reading) -> tuple[Table, list[str]]:
    """The table in our words, with one row for each trial, and notes on how it was read."""
    table = read_table(
        path, (), reading, known=[*_NEEDED, *(name for names in _OTHER_NAMES.values() for name in names)]
    )
    found = {
        ours: next((name for name in table.columns if name.replace("_", "") in theirs), None)
        for ours, theirs in _OTHER_NAMES.items()
    }
    renamed = {theirs: ours for ours, theirs in found.items() if theirs and ours not in table}
    table = replace(table, columns={renamed.get(name, name): cells for name, cells in table.columns.items()})
    if missing := [name for name in _NEEDED if name not in table]:
        has = ", ".join(filter(None, table.columns))[:200]
        raise InputError(
            f"{path}: the header lacks {', '.join(missing)}; it has {has}. Give --columns {missing[0]}=THEIRS"
        )
    was = {ours: theirs for theirs, ours in renamed.items()}
    used = [f"{was[name]} as {name}" if name in was else name for name in ROLES if name in table]
    notes = [f"{len(table):,} rows; read: {', '.join(used)}", *reading.describe()]
    table.columns["game"] = [_plain(game) for game in table["game"]]
    if "role" in table and len({*zip(table["game"], table["trial"], strict=True)}) < len(table):
        table = _join_lines(table, reading.theirs("describer"))
        notes.append(f"a chat log of {len(table):,} trials, in each of which the describer's lines are joined")
    is_own = "bag_of_words_correct" in table
    kept = [row for row, target in enumerate(table["target"]) if target and (is_own or target not in NOT_AVAILABLE)]
    if not kept:
        raise table.error(0, "column 'target' is empty")
    if left := sorted({*table.lines} - {table.lines[row] for row in kept}):
        notes.append(f"{len(left):,} rows without a target are left out, such as line {left[0]}")
    return table.rows(kept), notes


def _plain(cell: str) -> str:
    """R and pandas write `3.0` for 3 in a column that has a gap."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", normalize("NFKC", cell))


def _same(cell: str) -> str:
    return _plain(cell).casefold() if cell.isascii() else cell.casefold()


def _join_lines(table: Table, describers: list[str]) -> Table:
    roles = [column_name(normalize("NFKC", cell).removesuffix(".")) for cell in table["role"]]
    if not {*(describers := describers or [*_DESCRIBERS])} & {*roles}:
        raise InputError(
            f"{table.path}: which of {', '.join(sorted({*roles}))[:200]} describes? Give --columns describer=ROLE"
        )
    trials = defaultdict(list)
    for row, (game, trial) in enumerate(zip(table["game"], table["trial"], strict=True)):
        trials[game, _plain(trial)].append(row)
    joined = table.rows([rows[0] for rows in trials.values()])
    for place, rows in enumerate(trials.values()):
        for name in {*ROLES} & {*table.columns} - {"role", "message", "game", "trial"}:
            given = [row for row in rows if table[name][row] and table[name][row] not in NOT_AVAILABLE]
            if other := [
                row for row in given if _plain(table[name][row]).casefold() != _plain(table[name][given[0]]).casefold()
            ]:
                raise table.error(other[0], f"this trial has another {name} on line {table.lines[given[0]]}")
            joined[name][place] = table[name][given[0]] if given else ""
        lines = (table["message"][row] for row in rows if roles[row] in describers)
        joined["message"][place] = " ".join(line for line in lines if line and line not in NOT_AVAILABLE)
    return joined


def read_recorded(
    path: str | Path, columns_given: Columns = None, encoding: str | None = None
) -> tuple[list[dict[str, Any]], list[str]]:
    """Each trial's fields, in the order of play, and notes on how they were read.

    The table needs `game`, `trial`, `target` and `message`. Without a `repetition` column, a trial's repetition is the
    number of times that its target has come up.
    """
    table, notes = _load(path, Reading.of(columns_given, encoding, (*ROLES, "describer", "ignore")))
    columns: dict[str, list[Any]] = {
        name: table.columns.get(name, [""] * len(table))
        for name in ("game", "context", "target", "message", "choice", "shown")
    }
    for name in ("correct", "frozen_correct", "bag_of_words_correct", "recorded_correct"):
        columns[name] = _optional(table, name, Table.booleans)
    columns["forgetting"] = _optional(table, "forgetting", Table.numbers)
    columns["trial"] = table.integers("trial")
    columns["repetition"] = table.integers("repetition") if "repetition" in table else [None] * len(table)
    if gap := next((game for game in columns["game"] if game.casefold() in MISSING), None):
        raise table.error(columns["game"].index(gap), f"column 'game' holds {gap!r}; say which game this trial is of")
    for name in ("game", "target"):
        if "" in columns[name]:
            raise table.error(columns[name].index(""), f"column {name!r} is empty")
        if "bag_of_words_correct" not in table:  # in a copy of our own file, `Bank` and `bank` may be two items
            columns[name] = [*map(usual_spellings(columns[name], _same).get, columns[name])]
    first_repetition = 0 if 0 in columns["repetition"] else 1

    games: dict[str, dict[int, int]] = defaultdict(dict)
    for row, (game, number) in enumerate(zip(columns["game"], columns["trial"], strict=True)):
        if games[game].setdefault(number, row) != row:
            advice = "in a chat log, name the column that says who wrote each line, with --columns role=THEIRS"
            raise table.error(
                row,
                f"game {game} has trial {number} already, on line {table.lines[games[game][number]]}; {advice}",
            )
    trials = []
    for game in sorted(games, key=lambda game: (len(game), game.casefold())):
        times: dict[str, int] = defaultdict(int)
        for _, row in sorted(games[game].items()):
            cells = {name: column[row] for name, column in columns.items()}
            times[cells["target"]] += 1
            given = cells["repetition"]
            cells["repetition"] = times[cells["target"]] if given is None else given + 1 - first_repetition
            if not 1 <= cells["repetition"] <= MAX_REPETITIONS:
                raise table.error(row, f"the repetition must be from 1 to {MAX_REPETITIONS}")
            trials.append(cells)
    return trials, notes
