"""The concept game (Mu and Goodman, 2021): Alice names what some objects share, and Bob picks others that fit."""

from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.games.concept.config import ConceptConfig
from egg_icc.runs.game import Game
from egg_icc.runs.measures import READABILITY, Measure
from egg_icc.runs.run import Run
from egg_icc.runs.summary import footer, text_table, with_interval

if TYPE_CHECKING:
    import pandas as pd
    from torch import Tensor

    from egg_icc.agents import DualRoleAgent
    from egg_icc.data import Items
    from egg_icc.games.concept.game import ConceptGame
    from egg_icc.runs.setup import Setup

_ROWS = {"trained": "trained (Alice to Bob)", "swapped": "swapped (Bob to Alice)"}
_PUBLISHED = {
    "generic": {(3, 4): 0.71, (3, 8): 0.68, (3, 16): 0.63, (4, 4): 0.82, (4, 8): 0.82, (5, 4): 0.84},
    "specific": {(3, 4): 0.92, (3, 8): 0.85, (3, 16): 0.82, (4, 4): 0.95, (4, 8): 0.95, (5, 4): 0.96},
}
"""By the numbers of attributes and values, from the analysis in kristinakobrock/zero-shot-abstraction."""


class Concept(Game[ConceptConfig]):
    config = ConceptConfig
    measures = {
        "trained": Measure("test_trained", chance="chance"),
        "swapped": Measure("test_swapped", chance="chance"),
        "trained, known concepts": Measure("train_trained", chance="chance"),
        "readability": READABILITY,
        "words for any": Measure("any_words", percent=False),
        "any, recall": Measure("any_recall"),
        "any, precision": Measure("any_precision"),
    }
    curves = {"trained": Measure("acc", chance="chance"), "swapped": Measure("acc_swapped", chance="chance")}
    quantity = "accuracy"
    watched = "acc"

    def set_up(self, config: ConceptConfig) -> "Setup":
        from egg_icc.games.concept.training import set_up

        return set_up(config)

    def rebuild(self, run: Run) -> "ConceptGame":
        from egg_icc.games.concept.training import rebuild

        return rebuild(run)

    def messages_about(self, run: Run, agent: "DualRoleAgent", items: "Items") -> "Tensor":
        from egg_icc.games.concept.scoring import messages_about

        return messages_about(run, agent, items.vectors)

    def cross_play_table(self, run: Run) -> "pd.DataFrame":
        import pandas as pd

        from egg_icc.games.concept.scoring import pairings

        return pd.DataFrame(pairings(run))

    def summary(self, run: Run) -> str:
        result = run.result
        rows = [
            [label, with_interval(result["train"][direction]), with_interval(result["test"][direction])]
            for direction, label in _ROWS.items()
        ]
        table = text_table(rows, ["objects right, %", "training concepts", f"{run.config.zero_shot} concepts"])
        return f"{table}\n\nChance is 50. 95% intervals over concepts. {footer(run)}"

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.games.concept.scoring import CHANCE, in_choosing
        from egg_icc.reporting.run_page import run_page

        run = self.open(folder)
        template = Path(__file__).parent / "templates" / "concept.html"
        return run_page(template, run, run.messages(), self.curves, CHANCE, in_choosing)

    def published(self, config: ConceptConfig, measure: str) -> float | None:
        if measure != "trained" or config.source_kind != "shapes" or config.n_targets != 10:
            return None
        return _PUBLISHED[config.zero_shot].get((config.n_attributes, config.n_values))


main = Concept().main
