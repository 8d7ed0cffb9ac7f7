"""Task and Talk (Kottur et al., 2017): Alice asks Bob about an object, and must then name two of its attributes."""

from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.games.dialogue.config import DialogueConfig
from egg_icc.runs.game import Game
from egg_icc.runs.measures import Measure
from egg_icc.runs.run import Run
from egg_icc.runs.summary import footer, percent, text_table, with_interval

if TYPE_CHECKING:
    import pandas as pd

    from egg_icc.games.dialogue.game import TaskAndTalk
    from egg_icc.runs.setup import Setup

_ROWS = {"trained": "trained (Alice asks Bob)", "swapped": "swapped (Bob asks Alice)"}


class Dialogue(Game[DialogueConfig]):
    config = DialogueConfig
    measures = {
        "trained": Measure("test_trained", chance="chance"),
        "swapped": Measure("test_swapped", chance="chance"),
        "trained, seen objects": Measure("train_trained", chance="chance"),
        "swapped, seen objects": Measure("train_swapped", chance="chance"),
    }
    curves = {"trained": Measure("acc", chance="chance"), "swapped": Measure("acc_swapped", chance="chance")}
    quantity = "accuracy"
    watched = "acc"

    def set_up(self, config: DialogueConfig) -> "Setup":
        from egg_icc.games.dialogue.training import set_up

        return set_up(config)

    def rebuild(self, run: Run) -> "TaskAndTalk":
        from egg_icc.games.dialogue.training import rebuild

        return rebuild(run)

    def message_table(self, run: Run) -> "pd.DataFrame":
        import pandas as pd

        from egg_icc.games.dialogue.scoring import dialogue_rows

        return pd.DataFrame(dialogue_rows(run))

    def cross_play_table(self, run: Run) -> "pd.DataFrame":
        import pandas as pd

        from egg_icc.games.dialogue.scoring import pairings

        return pd.DataFrame(pairings(run)).rename(columns={"speaker": "asker", "listener": "answerer"})

    def summary(self, run: Run) -> str:
        result = run.result
        rows = [
            [label, with_interval(result["train"][way]), with_interval(result["test"][way]), percent(result["chance"])]
            for way, label in _ROWS.items()
        ]
        table = text_table(rows, ["both values named, %", "seen objects", "unseen objects", "chance"])
        return f"{table}\n\n95% intervals over objects. {footer(run)}"

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.games.dialogue.page import page

        return page(self.open(folder), self.curves)


main = Dialogue().main
