"""The cells of the internal-consistency paper's Tables 2 to 4, and its figures for them."""

import csv
import functools
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NamedTuple

from egg_icc.recipes import CONSTRAINTS

NO_SELF_PLAY = "symmetric-without-self-play"
"""Table 2's symmetric Transformer."""

# A run with another value for one of these plays another game than the paper's.
_PAPERS_GAME = {
    **{"context_size": 5, "vocab_size": 100, "max_len": 10, "n_agents": 2, "graph": "ring", "channel": "gumbel"},
    **{"eos": False, "n_train": 1000, "n_attributes": 10, "n_values": 50, "reading": "paper"},
}


class Cell(NamedTuple):
    arch: str
    dataset: str
    constraint: str
    roles: str

    def settings(self) -> dict[str, Any]:
        without = {"constraint": "symmetric", "self_play": 0.0} if self.constraint == NO_SELF_PLAY else {}
        return self._asdict() | without


class Figure(NamedTuple):
    table: int
    cell: Cell
    direction: str
    split: str
    accuracy: float

    @property
    def is_control(self) -> bool:
        """A baseline pair never practises the swapped roles, so it should be at chance."""
        return self.cell.constraint == "baseline" and self.direction == "swapped"


@functools.cache
def figures() -> list[Figure]:
    rows = csv.DictReader(files("egg_icc.experiments").joinpath("paper_results.csv").read_text().splitlines())
    return [
        Figure(
            int(r["table"]),
            Cell(*(r[name] for name in Cell._fields)),
            r["direction"],
            r["split"],
            float(r["accuracy"]) / 100,
        )
        for r in rows
    ]


def cells() -> list[Cell]:
    """The 26 runs behind the tables."""
    return list(dict.fromkeys(figure.cell for figure in figures()))


def cell_of(settings: Mapping[str, Any]) -> Cell | None:
    """The cell that a run with these resolved settings belongs to, if it plays the paper's game."""
    tied = {"self_play": settings["self_play"], "sharing": settings["sharing"]}
    conditions = CONSTRAINTS | {NO_SELF_PLAY: {"self_play": 0.0, "sharing": "all"}}
    constraint = next((name for name, values in conditions.items() if values == tied), "")
    cell = Cell(settings["arch"], settings["dataset"], constraint, settings["roles"])
    return cell if cell in cells() and all(settings[name] == value for name, value in _PAPERS_GAME.items()) else None


def paper_accuracy(cell: Cell | None, direction: str, split: str = "test") -> float | None:
    return next((f.accuracy for f in figures() if (f.cell, f.direction, f.split) == (cell, direction, split)), None)
