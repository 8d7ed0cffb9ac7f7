"""What was stored of partners: the players of a study, and an adapter's memory."""

import csv
import io
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError, RunError
from egg_icc.store.files import read_json, read_utf8, write_json
from egg_icc.store.locks import locked
from egg_icc.store.private import IDS, owners_only, private_folder, read_ids
from egg_icc.store.tables import to_csv, unguard, write_csv

_PLAYERS = "players.json"
_PARTICIPANTS = "participants.csv"
_NAMELESS_FORMAT = 3


def players(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """A study's `players.json` as format 3 has it. Format 2 held the ids too, which `study` moves out."""
    if stored["format"] == 1:  # it had only each browser's game
        stored = {"participants": [{"games": [game], "keys": [key]} for key, game in stored["games"].items()]}
    nameless = [{name: value for name, value in one.items() if name != "id"} for one in stored["participants"]]
    # Its name for the study is the same at each reading, so a move of the ids that was cut off can go on.
    name = nameless[0]["keys"][0][:16] if nameless else "unnamed"
    return {"study": name, **stored, "participants": nameless}


def study(folder: Path) -> None:
    """Move any participants' ids from a study's own folder to its private one."""
    try:
        if _ids_in(folder):
            with locked(folder):
                _move_ids_out(folder)
            print(f"The participants' ids have moved to {private_folder(folder)}.", file=sys.stderr)
    except (InputError, RunError) as error:
        print(f"Do not publish {folder}: its ids could not be moved out, since {error}", file=sys.stderr)


def _ids_in(folder: Path) -> dict[str, str]:
    try:
        people = read_json(folder / _PLAYERS, _NAMELESS_FORMAT)["participants"]
        return {one["games"][0]: one["id"] for one in people if one.get("id")}
    except (InputError, AttributeError, LookupError, TypeError):  # whoever reads the players next says what is wrong
        return {}


def _move_ids_out(folder: Path) -> None:
    """`players.json` changes last, so a crash loses no id."""
    private = private_folder(folder)
    nameless = players(read_json(folder / _PLAYERS, _NAMELESS_FORMAT))
    ids = read_ids(private, nameless["study"]) | _ids_in(folder)
    with owners_only(private / IDS) as path:
        write_json(path, {"study": nameless["study"], "ids": ids})
    table = read_utf8(folder / _PARTICIPANTS) if (folder / _PARTICIPANTS).exists() else ""
    if table.startswith("id,"):
        with owners_only(private / _PARTICIPANTS) as path:
            write_csv(path, table)
        header, *rows = ([unguard(cell) for cell in row[1:]] for row in csv.reader(io.StringIO(table, newline="")))
        write_csv(folder / _PARTICIPANTS, to_csv(header, rows))
    write_json(folder / _PLAYERS, {**nameless, "format": _NAMELESS_FORMAT})


def adapter(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """The first adapters kept only the codes of the items that they had met."""
    return {"items": [], **stored}
