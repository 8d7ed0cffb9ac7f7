"""A learner has a few exchanges with a frozen teacher in one role, and is then tested with it in both."""

from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.flags import as_flags
from egg_icc.games.teaching.config import TeachingConfig
from egg_icc.runs.game import Game, ResultPlot
from egg_icc.runs.measures import READABILITY, Measure
from egg_icc.runs.run import Run
from egg_icc.runs.summary import footer, percent, text_table, with_interval

if TYPE_CHECKING:
    import pandas as pd
    from torch import nn

    from egg_icc.runs.setup import Setup

_ROWS = {
    "listening": "listening to the teacher",
    "speaking": "speaking to the teacher",
    "teacher": "the teacher with itself",
}


class Teaching(Game[TeachingConfig]):
    config = TeachingConfig
    measures = {name: Measure(f"test_{name}", chance="chance") for name in _ROWS} | {"readability": READABILITY}
    curves = {"in its role": Measure("acc", chance="chance"), "in the other": Measure("acc_swapped", chance="chance")}
    quantity = "accuracy"
    watched = "acc"

    def set_up(self, config: TeachingConfig) -> "Setup":
        from egg_icc.games.teaching.training import set_up

        return set_up(config)

    def rebuild(self, run: Run) -> "nn.Module":
        from egg_icc.games.teaching.training import rebuild

        return rebuild(run)

    def cross_play_table(self, run: Run) -> "pd.DataFrame":
        import pandas as pd

        from egg_icc.games.teaching.scoring import pairings

        return pd.DataFrame(pairings(run))

    def summary(self, run: Run) -> str:
        config = run.config
        result = run.result
        rows = [[label, with_interval(result["test"][key]), percent(result["chance"])] for key, label in _ROWS.items()]
        table = text_table(rows, ["test accuracy, %", f"among {config.context_size}", "chance"])
        how = as_flags(
            {
                "budget": config.budget,
                "role": config.role,
                "constraint": config.constraint,
                "imitation": config.imitation,
            }
        )
        return f"{table}\n\n95% intervals over {result['intervals_over']}. {footer(run, f'It learnt with {how}. ')}"

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.games.teaching.page import page

        return page(self.open(folder))

    def plots(self, runs: "pd.DataFrame") -> list[ResultPlot]:
        from egg_icc.games.teaching.page import budget_plots

        return budget_plots(runs)


main = Teaching().main
