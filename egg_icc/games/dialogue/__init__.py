"""Task and Talk (Kottur et al., 2017): Alice asks Bob about an object, and must then name two of its attributes."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.games.dialogue.config import DialogueConfig
from egg_icc.runs.closing import aligned, last_words, with_interval
from egg_icc.runs.folders import StoredRun, read_run
from egg_icc.runs.game import Game
from egg_icc.runs.measures import Measure

if TYPE_CHECKING:
    from egg_icc.games.dialogue.training import DialogueRun
    from egg_icc.runs.setup import Setup

_ROWS = {"trained": "trained (Alice asks Bob)", "swapped": "swapped (Bob asks Alice)"}


class Dialogue(Game[DialogueConfig]):
    config = DialogueConfig
    measures = {
        "trained": Measure("test_trained"),
        "swapped": Measure("test_swapped"),
        "trained, seen objects": Measure("train_trained"),
        "swapped, seen objects": Measure("train_swapped"),
    }
    curves = {"trained": Measure("acc"), "swapped": Measure("acc_swapped")}
    quantity = "accuracy"
    watched = "acc"

    def set_up(self, config: DialogueConfig) -> "Setup":
        from egg_icc.games.dialogue.objects import load_objects
        from egg_icc.games.dialogue.training import set_up

        return set_up(config, load_objects(config))

    def open(self, folder: str | os.PathLike[str]) -> "DialogueRun":
        from egg_icc.games.dialogue.training import open_dialogue_run

        return open_dialogue_run(read_run(Path(folder).expanduser(), self.config, self.measures))

    def summary(self, run: StoredRun[DialogueConfig]) -> str:
        result = run.result
        rows = [
            [name, *(with_interval(result[part][way]) for part in ("train", "test")), f"{100 * result['chance']:.1f}"]
            for way, name in _ROWS.items()
        ]
        table = aligned(rows, ["both values named, %", "seen objects", "unseen objects", "chance"])
        return f"{table}\n\n95% intervals over objects. {last_words(run)}"

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.games.dialogue.page import page

        return page(self.open(folder), self.curves)


main = Dialogue().main
