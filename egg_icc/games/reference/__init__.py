"""Train agents on the internal-consistency paper's reference game, and test them in both directions."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from egg_icc.games.reference.config import Config
from egg_icc.games.reference.paper import cell_of, paper_accuracy
from egg_icc.games.reference.search import SEARCH
from egg_icc.games.reference.summary import summary
from egg_icc.runs.game import Game, ResultTable
from egg_icc.runs.measures import LENGTHS, READABILITY, Measure
from egg_icc.runs.run import Run

if TYPE_CHECKING:
    import pandas as pd

    from egg_icc.agents import DualRoleAgent
    from egg_icc.games.reference.game import ReferenceGame
    from egg_icc.runs.setup import Setup


class Reference(Game[Config]):
    config = Config
    measures = {
        "trained": Measure("test_trained", chance="chance"),
        "swapped": Measure("test_swapped", chance="chance"),
        "never met": Measure("test_never_met", chance="chance"),
        "trained, among 100": Measure("test_contexts_100_trained", chance=1 / 100),
        "swapped, among 100": Measure("test_contexts_100_swapped", chance=1 / 100),
        "trained, near": Measure("test_near_trained", chance="chance"),
        "swapped, near": Measure("test_near_swapped", chance="chance"),
        "trained, pure noise": Measure("test_pure_noise_trained", chance="chance"),
        "swapped, pure noise": Measure("test_pure_noise_swapped", chance="chance"),
        "trained, near (centred)": Measure("test_near_centred_trained"),
        "swapped, near (centred)": Measure("test_near_centred_swapped"),
        "trained, near, pragmatic": Measure("test_pragmatic_near_trained", chance="chance"),
        "swapped, near, pragmatic": Measure("test_pragmatic_near_swapped", chance="chance"),
        "trained, near, a stranger chooses": Measure("test_pragmatic_stranger_near_trained", chance="chance"),
        "swapped, near, a stranger chooses": Measure("test_pragmatic_stranger_near_swapped", chance="chance"),
        "length in context": Measure("test_messages_length", percent=False),
        "topsim in context": Measure("test_messages_topsim", percent=False),
        "readability": READABILITY,
        "trained, by frequency": Measure("test_by_frequency_trained", chance="chance"),
        "swapped, by frequency": Measure("test_by_frequency_swapped", chance="chance"),
        **LENGTHS,
        "ease of teaching": Measure("ease_of_teaching", chance="chance"),
    }
    curves = {"trained": Measure("acc", chance="chance"), "swapped": Measure("acc_swapped", chance="chance")}
    quantity = "accuracy"
    watched = "acc"
    search = SEARCH

    def build_game(self, config: Config, agents: Sequence["DualRoleAgent"], **arguments: Any) -> "ReferenceGame":
        """The EGG module. Override this to train a subclass of `ReferenceGame`, which takes the same `arguments`.

        On pixels, it must be a `GalleryGame`.
        """
        from egg_icc.games.reference.game import ReferenceGame
        from egg_icc.games.reference.pixels.game import GalleryGame

        if config.on_pixels:
            return GalleryGame(agents, config.trading if config.can_trade else 0.0, **arguments)
        return ReferenceGame(agents, **arguments)

    def set_up(self, config: Config) -> "Setup":
        from egg_icc.games.reference.training import set_up

        return set_up(config, self.build_game)

    def rebuild(self, run: Run) -> "ReferenceGame":
        from egg_icc.games.reference.training import rebuild

        return rebuild(run, self.build_game)

    def cross_play_table(self, run: Run) -> "pd.DataFrame":
        import pandas as pd

        from egg_icc.games.reference.scoring import pairings

        return pd.DataFrame(pairings(run))

    def summary(self, run: Run) -> str:
        return summary(run)

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.games.reference.page import page

        return page(self.open(folder), self.curves)

    def tables(self, runs: "pd.DataFrame") -> list[ResultTable]:
        from egg_icc.games.reference.paper_tables import all_paper_tables

        return all_paper_tables(runs)

    def published(self, config: Config, measure: str) -> float | None:
        return paper_accuracy(cell_of(config), measure)


main = Reference().main
