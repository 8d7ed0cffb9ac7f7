"""A learner has a few exchanges with a frozen teacher in one role, and is then tested with it in both."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.experiments.collecting import Group
from egg_icc.experiments.description import ResultPlot
from egg_icc.games.with_agents import GameWithAgents
from egg_icc.settings.teaching import TeachingConfig

if TYPE_CHECKING:
    from egg_icc.training import Run
    from egg_icc.training.procedure import Setup


class Teaching(GameWithAgents[TeachingConfig]):
    config = TeachingConfig
    measures = {name: ("test", name, "mean") for name in ("listening", "speaking", "teacher")}

    def set_up(self, config: TeachingConfig) -> "Setup":
        from egg_icc.training.teaching import set_up

        return set_up(config)

    def summary(self, run: "Run") -> str:
        from egg_icc.reporting.teaching import summary

        return summary(run)

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.reporting.teaching import page

        return page(folder)

    def plots(self, groups: Sequence[Group]) -> list[ResultPlot]:
        from egg_icc.reporting.teaching import budget_plots

        return budget_plots(groups)


def main(params: Sequence[str]) -> None:
    Teaching().command(params, __doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
