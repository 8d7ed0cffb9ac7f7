"""The internal-consistency paper: its settings, the cells of its Tables 2 to 4, and its figures for them."""

import csv
import functools
from importlib.resources import files
from typing import Any, NamedTuple

from egg_icc.runs.settings import CONSTRAINTS, RESNET

OPEN = (
    *("constraint", "roles", "self_play", "sharing", "random_seed", "metrics", "diagnose", "columns", "data_seed"),
    *("equal_items", "standardise", "hidden", "n_heads", "attention_init", "dropout", "item_scale", "logit_scale"),
    *("score_scale", "entropy_bonus", "temperature", "min_temperature", "reset_every", "lesson_steps"),
    *("new_listeners", "lr", "n_epochs", "metrics_every", "position_scale", "kept_weights", "pragmatic"),
)
"""The settings that the paper varies or leaves open, so that no value departs from it."""
FIXED: dict[str, list[Any]] = {
    **{"arch": ["transformer", "rnn"], "dataset": ["shapes", "concepts"], "scheduler": ["none", "plateau", "cyclic"]},
    **{"optimizer": ["rmsprop"], "batch_size": [64], "patience": [100], "in_batch": ["off"], "weight_decay": [0]},
    **{"imitation": [0], "recombine": [0], "input_dropout": [0], "near_distractors": [0]},
    **{"min_batches": [1], "exploration": [0], "n_train": [1000, None]},
    **{"recipe": ["paper"], "vocab_size": [100], "max_len": [10], "encoder": [RESNET]},
}
"""The paper's values. Any other setting, such as one that you add, departs from it if it is not at its default."""
_TASK = (
    *("n_agents", "graph", "pairs", "dataset", "reading", "context_size", "split", "n_train", "n_attributes"),
    *("n_values", "vocab_size", "max_len", "channel", "eos", "noise", "frequencies", "speaker_sees"),
)
"""These change the problem and not the method, so the paper's figure is no comparison."""

NO_SELF_PLAY = "symmetric-without-self-play"
"""Table 2's symmetric Transformer."""
CONTROL = "shared-without-self-play"
"""Section 3.3 calls it equivalent to the baseline. The paper has no figure for it."""
_WITHOUT_SELF_PLAY = {NO_SELF_PLAY: "symmetric", CONTROL: "shared"}


class Cell(NamedTuple):
    arch: str
    dataset: str
    constraint: str
    roles: str

    def settings(self) -> dict[str, Any]:
        constraint = _WITHOUT_SELF_PLAY.get(self.constraint)
        return self._asdict() | ({"constraint": constraint, "self_play": 0.0} if constraint else {})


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
    rows = csv.DictReader(files("egg_icc.games.reference").joinpath("paper_results.csv").read_text().splitlines())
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
    """The 26 cells of the tables, and a control for each of the four rows with one role."""
    found = list(dict.fromkeys(figure.cell for figure in figures()))
    return found + [cell._replace(constraint=CONTROL) for cell in found if cell[2:] == ("baseline", "one")]


def cell_of(config: Any) -> Cell | None:
    """The cell whose task a run with these resolved settings has. Its method may still depart from the paper's."""
    if config.departures().keys() & {*_TASK}:
        return None
    tied = {"self_play": config.self_play, "sharing": config.sharing}
    conditions = CONSTRAINTS | {
        name: CONSTRAINTS[like] | {"self_play": 0.0} for name, like in _WITHOUT_SELF_PLAY.items()
    }
    constraint = next((name for name, values in conditions.items() if values == tied), "")
    cell = Cell(config.arch, config.dataset, constraint, config.roles)
    return cell if cell in cells() else None


def paper_accuracy(cell: Cell | None, direction: str, split: str = "test") -> float | None:
    return next((f.accuracy for f in figures() if (f.cell, f.direction, f.split) == (cell, direction, split)), None)
