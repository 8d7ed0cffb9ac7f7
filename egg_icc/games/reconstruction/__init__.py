"""The reconstruction game: Alice describes an item, and Bob, who sees none, names its attributes."""

from pathlib import Path
from typing import TYPE_CHECKING

from egg_icc.games.reconstruction.config import ReconstructionConfig
from egg_icc.runs.agent_game import AgentGame
from egg_icc.runs.closing import aligned, frequency_lines, last_words, with_interval
from egg_icc.runs.folders import StoredRun
from egg_icc.runs.measures import LENGTHS, READABILITY, Measure

if TYPE_CHECKING:
    from egg_icc.runs.agent_run import Pairing, Run
    from egg_icc.runs.setup import Setup

_ROWS = {"trained": "trained (Alice to Bob)", "swapped": "swapped (Bob to Alice)", "guessing": "the commonest values"}


class Reconstruction(AgentGame):
    config = ReconstructionConfig
    measures = {
        "trained": Measure("test_trained"),
        "swapped": Measure("test_swapped"),
        "trained, attributes": Measure("test_trained_attributes"),
        "swapped, attributes": Measure("test_swapped_attributes"),
        "readability": READABILITY,
        "trained, by frequency": Measure("test_by_frequency_trained"),
        "swapped, by frequency": Measure("test_by_frequency_swapped"),
        **LENGTHS,
    }
    curves = {"trained": Measure("acc"), "swapped": Measure("acc_swapped")}
    watched = "acc"

    def set_up(self, config: ReconstructionConfig) -> "Setup":
        from egg_icc.games.reconstruction.training import set_up

        return set_up(config)

    def cross_play(self, run: "Run") -> list["Pairing"]:
        from egg_icc.games.reconstruction.training import pairings

        return pairings(run)

    def summary(self, run: StoredRun[ReconstructionConfig]) -> str:
        test = run.result["test"]
        rows = [[name, with_interval(test[key]), with_interval(test[key]["attributes"])] for key, name in _ROWS.items()]
        table = aligned(rows, ["named correctly, %", "test items", "their attributes"])
        return f"{table}{frequency_lines(run.result)}\n\n95% intervals over items. {last_words(run)}"

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.games.reconstruction.training import in_naming
        from egg_icc.reporting.run_page import run_page

        run, template = self.open(folder), Path(__file__).parent / "templates" / "reconstruction.html"
        return run_page(template, run, run.messages(), self.curves, run.result.get("chance"), in_naming)


main = Reconstruction().main
