"""The reconstruction game: Alice describes an item, and Bob, who sees none, names its attributes."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.games.with_agents import GameWithAgents
from egg_icc.settings.reconstruction import ReconstructionConfig

if TYPE_CHECKING:
    from egg_icc.training import Run
    from egg_icc.training.procedure import Setup


class Reconstruction(GameWithAgents[ReconstructionConfig]):
    config = ReconstructionConfig
    measures = {
        "trained": ("test", "trained", "mean"),
        "swapped": ("test", "swapped", "mean"),
        "trained, attributes": ("test", "trained", "attributes", "mean"),
        "swapped, attributes": ("test", "swapped", "attributes", "mean"),
    }

    def set_up(self, config: ReconstructionConfig) -> "Setup":
        from egg_icc.training.reconstruction import set_up

        return set_up(config)

    def summary(self, run: "Run") -> str:
        from egg_icc.reporting.reconstruction import summary

        return summary(run)

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.reporting.reconstruction import page

        return page(folder)


def main(params: Sequence[str]) -> None:
    Reconstruction().command(params, __doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
