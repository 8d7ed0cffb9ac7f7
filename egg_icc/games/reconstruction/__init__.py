"""The reconstruction game: Alice describes an item, and Bob, who sees none, names its attributes."""

from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.games.reconstruction.config import ReconstructionConfig
from egg_icc.runs.game import Game
from egg_icc.runs.measures import LENGTHS, READABILITY, Measure
from egg_icc.runs.run import Run
from egg_icc.runs.summary import footer, frequency_lines, text_table, with_interval

if TYPE_CHECKING:
    import pandas as pd

    from egg_icc.games.reconstruction.game import ReconstructionGame
    from egg_icc.runs.setup import Setup

_ROWS = {"trained": "trained (Alice to Bob)", "swapped": "swapped (Bob to Alice)", "guessing": "the commonest values"}


class Reconstruction(Game[ReconstructionConfig]):
    config = ReconstructionConfig
    measures = {
        "trained": Measure("test_trained", chance="test_guessing"),
        "swapped": Measure("test_swapped", chance="test_guessing"),
        "trained, attributes": Measure("test_trained_attributes", chance="test_guessing_attributes"),
        "swapped, attributes": Measure("test_swapped_attributes", chance="test_guessing_attributes"),
        "readability": READABILITY,
        "trained, by frequency": Measure("test_by_frequency_trained"),
        "swapped, by frequency": Measure("test_by_frequency_swapped"),
        **LENGTHS,
    }
    curves = {
        "trained": Measure("acc", chance="val_guessing"),
        "swapped": Measure("acc_swapped", chance="val_guessing"),
    }
    quantity = "accuracy"
    watched = "acc"

    def set_up(self, config: ReconstructionConfig) -> "Setup":
        from egg_icc.games.reconstruction.training import set_up

        return set_up(config)

    def rebuild(self, run: Run) -> "ReconstructionGame":
        from egg_icc.games.reconstruction.training import rebuild

        return rebuild(run)

    def cross_play_table(self, run: Run) -> "pd.DataFrame":
        import pandas as pd

        from egg_icc.games.reconstruction.scoring import pairings

        return pd.DataFrame(pairings(run))

    def summary(self, run: Run) -> str:
        test = run.result["test"]
        rows = [[name, with_interval(test[key]), with_interval(test[key]["attributes"])] for key, name in _ROWS.items()]
        table = text_table(rows, ["named correctly, %", "test items", "their attributes"])
        return f"{table}{frequency_lines(run.result)}\n\n95% intervals over items. {footer(run)}"

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.games.reconstruction.scoring import in_naming
        from egg_icc.reporting.run_page import run_page

        run = self.open(folder)
        template = Path(__file__).parent / "templates" / "reconstruction.html"
        chance = run.result["val"]["guessing"]["mean"] if run.result else None  # the curves are of validation items
        return run_page(template, run, run.messages(), self.curves, chance, in_naming)


main = Reconstruction().main
