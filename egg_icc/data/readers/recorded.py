"""Tables of recorded reference games."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from egg_icc.data.readers.tables import MISSING, Table, read_table
from egg_icc.data.readers.text import usual_spellings

MAX_REPETITIONS = 100


def _optional(table: Table, name: str, read: Callable[[Table, str], Sequence[Any]]) -> list[Any]:
    rows = [row for row, cell in enumerate(table.columns.get(name, [])) if cell and cell.casefold() not in MISSING]
    filled = Table(table.path, {name: [table[name][row] for row in rows]}, [table.lines[row] for row in rows])
    values = dict(zip(rows, read(filled, name), strict=True)) if rows else {}
    return [values.get(row) for row in range(len(table))]


def read_recorded(path: str | Path) -> list[dict[str, Any]]:
    """Each trial's fields, in the order of play. The table needs `game`, `trial`, `target` and `message`.

    Without a `repetition` column, a trial's repetition is the number of times that its target has come up.
    """
    table = read_table(path, required=("game", "trial", "target", "message"))
    columns: dict[str, list[Any]] = {
        name: table.columns.get(name, [""] * len(table))
        for name in ("game", "context", "target", "message", "choice", "shown")
    }
    for name in ("correct", "frozen_correct", "bag_of_words_correct", "recorded_correct"):
        columns[name] = _optional(table, name, Table.booleans)
    columns["forgetting"] = _optional(table, "forgetting", Table.numbers)
    columns["trial"] = table.integers("trial")
    columns["repetition"] = table.integers("repetition") if "repetition" in table else [None] * len(table)
    columns["game"] = [re.sub(r"^(\d+)[.,]0$", r"\1", normalize("NFKC", game)) for game in columns["game"]]
    if gap := next((game for game in columns["game"] if game.casefold() in MISSING), None):
        raise table.error(columns["game"].index(gap), f"column 'game' holds {gap!r}; say which game this trial is of")
    for name in ("game", "target"):
        if "" in columns[name]:
            raise table.error(columns[name].index(""), f"column {name!r} is empty")
        if "bag_of_words_correct" not in table:  # in a copy of our own file, `Bank` and `bank` may be two items
            columns[name] = [*map(usual_spellings(columns[name]).get, columns[name])]
    first_repetition = 0 if 0 in columns["repetition"] else 1

    games: dict[str, dict[int, int]] = defaultdict(dict)
    for row, (game, number) in enumerate(zip(columns["game"], columns["trial"], strict=True)):
        if games[game].setdefault(number, row) != row:
            raise table.error(
                row, f"game {game} has trial {number} already, on line {table.lines[games[game][number]]}"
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
    return trials
