"""Train agents on the internal-consistency paper's reference game, and test them in both directions."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.games.reference.config import Config
from egg_icc.games.reference.paper import cell_of, paper_accuracy
from egg_icc.games.reference.search import SEARCH
from egg_icc.games.reference.summary import summary
from egg_icc.runs.agent_game import AgentGame
from egg_icc.runs.folders import StoredRun
from egg_icc.runs.game import ResultTable
from egg_icc.runs.measures import LENGTHS, READABILITY, Group, Measure

if TYPE_CHECKING:
    from egg_icc.runs.agent_run import Pairing, Run
    from egg_icc.runs.setup import Setup


class Reference(AgentGame):
    config = Config
    measures = {
        "trained": Measure("test_trained"),
        "swapped": Measure("test_swapped"),
        "never met": Measure("test_never_met"),
        "trained, among 100": Measure("test_contexts_100_trained"),
        "swapped, among 100": Measure("test_contexts_100_swapped"),
        "trained, near": Measure("test_near_trained"),
        "swapped, near": Measure("test_near_swapped"),
        "readability": READABILITY,
        "trained, by frequency": Measure("test_by_frequency_trained"),
        "swapped, by frequency": Measure("test_by_frequency_swapped"),
        **LENGTHS,
        "ease of teaching": Measure("ease_of_teaching"),
    }
    curves = {"trained": Measure("acc"), "swapped": Measure("acc_swapped")}
    watched = "acc"
    search = SEARCH

    def set_up(self, config: Config) -> "Setup":
        from egg_icc.games.reference.training import set_up

        return set_up(config)

    def cross_play(self, run: "Run") -> list["Pairing"]:
        from egg_icc.games.reference.scoring import pairings

        return pairings(run)

    def summary(self, run: StoredRun[Config]) -> str:
        return summary(run)

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.games.reference.page import page

        return page(self.open(folder), self.curves)

    def tables(self, groups: Sequence[Group]) -> list[ResultTable]:
        from egg_icc.games.reference.paper_tables import all_paper_tables

        return all_paper_tables(groups)

    def published(self, config: Config, measure: str) -> float | None:
        return paper_accuracy(cell_of(config), measure)


main = Reference().main
