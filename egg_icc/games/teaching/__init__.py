"""A learner has a few exchanges with a frozen teacher in one role, and is then tested with it in both."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.flags import as_flags
from egg_icc.games.teaching.config import TeachingConfig
from egg_icc.runs.agent_game import AgentGame
from egg_icc.runs.closing import aligned, last_words, with_interval
from egg_icc.runs.folders import StoredRun
from egg_icc.runs.game import ResultPlot
from egg_icc.runs.measures import READABILITY, Group, Measure
from egg_icc.store.migrations import intervals_over

if TYPE_CHECKING:
    from egg_icc.runs.agent_run import Pairing, Run
    from egg_icc.runs.setup import Setup

_ROWS = {
    "listening": "listening to the teacher",
    "speaking": "speaking to the teacher",
    "teacher": "the teacher with itself",
}


class Teaching(AgentGame):
    config = TeachingConfig
    measures = {name: Measure(f"test_{name}") for name in _ROWS} | {"readability": READABILITY}
    curves = {"in its role": Measure("acc"), "in the other": Measure("acc_swapped")}
    watched = "acc"

    def set_up(self, config: TeachingConfig) -> "Setup":
        from egg_icc.games.teaching.training import set_up

        return set_up(config)

    def cross_play(self, run: "Run") -> list["Pairing"]:
        from egg_icc.games.teaching.training import pairings

        return pairings(run)

    def summary(self, run: StoredRun[TeachingConfig]) -> str:
        config, chance = run.config, f"{100 * run.result['chance']:.1f}"
        rows = [[name, with_interval(run.result["test"][key]), chance] for key, name in _ROWS.items()]
        table = aligned(rows, ["test accuracy, %", f"among {config.context_size}", "chance"])
        how = as_flags({name: getattr(config, name) for name in ("budget", "role", "constraint", "imitation")})
        ending = last_words(run, f"It learnt with {how}. ")
        return f"{table}\n\n95% intervals over {intervals_over(run.result)}. {ending}"

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.games.teaching.page import page

        return page(self.open(folder))

    def plots(self, groups: Sequence[Group]) -> list[ResultPlot]:
        from egg_icc.games.teaching.page import budget_plots

        return budget_plots(groups)


main = Teaching().main
