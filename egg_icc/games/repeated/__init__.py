"""The repeated reference game: a captioner adapts to one partner over six repetitions of four items."""

import sys
from collections.abc import Sequence
from pathlib import Path

from egg_icc.errors import plain_errors
from egg_icc.experiments.description import Checked, GameDescription
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.settings.flags import as_flags, departures, parse_settings
from egg_icc.store.files import to_json


class Repeated(GameDescription[RepeatedConfig]):
    config = RepeatedConfig
    measures = {"first repetition": ("accuracy", 0), "last repetition": ("accuracy", -1), "forgetting": ("forgetting",)}

    def check(self, config: RepeatedConfig) -> Checked:
        from egg_icc.games.repeated.runs import check

        return Checked(*check(config))

    def run(self, config: RepeatedConfig) -> None:
        from egg_icc.games.repeated.runs import play_repeated

        play_repeated(config)

    def page(self, folder: Path, **reading: str | None) -> str:
        from egg_icc.games.repeated.page import repeated_page

        return repeated_page(folder, **reading)

    def comparison_page(self, folder: Path, **reading: str | None) -> str:
        return self.page(folder, **reading)


def main(params: Sequence[str]) -> None:
    with plain_errors():
        config = parse_settings(RepeatedConfig, params, "python -m egg_icc.games.repeated", __doc__)
        if config.partner == "human":
            from egg_icc.games.repeated.live.server import serve

            serve(config)
            return
        from egg_icc.games.repeated.runs import play_repeated

        print(to_json(play_repeated(config)))
        if found := departures(config):
            print(f"It departs from the paper in {as_flags(found)}.", file=sys.stderr)
        print(f"The trials are in {config.folder()}", file=sys.stderr)
