"""The repeated reference game: a captioner adapts to one partner over six repetitions of four items."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from egg_icc.errors import InputError
from egg_icc.flags import as_flags
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.runs.folders import resolved_for_its_folder
from egg_icc.runs.game import Game
from egg_icc.runs.measures import Measure
from egg_icc.runs.run import Run
from egg_icc.store.files import to_json


class Repeated(Game[RepeatedConfig]):
    config = RepeatedConfig
    measures = {
        "first repetition": Measure("accuracy_1"),
        "last repetition": Measure("accuracy_last"),
        "forgetting": Measure("forgetting"),
    }
    reads_tables = True

    def check(self, config: RepeatedConfig) -> tuple[str | None, Sequence[str]]:
        from egg_icc.games.repeated.runs import check

        config.refuse_unused_flags()
        return check(config)

    def run(self, config: RepeatedConfig, callbacks: Sequence[Any] = ()) -> Run:
        from egg_icc.games.repeated.runs import play_repeated

        config = resolved_for_its_folder(config)
        play_repeated(config)
        return self.read(config.folder())

    def command(self, config: RepeatedConfig) -> None:
        if config.partner == "human":
            from egg_icc.games.repeated.live.server import serve

            serve(config)
            return
        run = self.run(config)
        print(to_json(run.result))
        if config.departures():
            print(f"It departs from the paper in {as_flags(config.departures())}.", file=sys.stderr)
        print(f"The trials are in {run.folder}", file=sys.stderr)

    def rebuild(self, run: Run) -> NoReturn:
        raise InputError(f"{run.folder} holds a run of the repeated game, which stores no agents; `report` opens it")

    def page(self, folder: Path, **reading: str | None) -> str:
        from egg_icc.games.repeated.page import repeated_page

        return repeated_page(folder, **reading)

    def comparison_page(self, folder: Path, **reading: str | None) -> str:
        return self.page(folder, **reading)


main = Repeated().main
