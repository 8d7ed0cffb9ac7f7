"""Train agents on the internal-consistency paper's reference game, and test them in both directions."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.experiments.collecting import Group
from egg_icc.experiments.description import ResultTable
from egg_icc.experiments.paper import cell_of, paper_accuracy
from egg_icc.games.with_agents import GameWithAgents
from egg_icc.settings.reference import Config

if TYPE_CHECKING:
    from egg_icc.training import Run
    from egg_icc.training.procedure import Setup


class Reference(GameWithAgents[Config]):
    config = Config
    measures = {
        "trained": ("test", "trained", "mean"),
        "swapped": ("test", "swapped", "mean"),
        "trained, among 100": ("test", "contexts", "100", "trained", "mean"),
        "swapped, among 100": ("test", "contexts", "100", "swapped", "mean"),
        "trained, near": ("test", "near", "trained", "mean"),
        "swapped, near": ("test", "near", "swapped", "mean"),
        "ease of teaching": ("ease_of_teaching", "mean"),
    }

    def set_up(self, config: Config) -> "Setup":
        from egg_icc.training.reference import set_up

        return set_up(config)

    def summary(self, run: "Run") -> str:
        from egg_icc.reporting.closing import closing_table

        return closing_table(run)

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.reporting.reference import page

        return page(folder)

    def tables(self, groups: Sequence[Group]) -> list[ResultTable]:
        from egg_icc.reporting.paper_tables import all_paper_tables

        return all_paper_tables(groups)

    def published(self, config: Config, measure: str) -> float | None:
        return paper_accuracy(cell_of(config), measure)


def main(params: Sequence[str]) -> None:
    Reference().command(params, __doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
