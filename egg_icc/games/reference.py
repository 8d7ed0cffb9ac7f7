"""Train agents on the internal-consistency paper's reference game, and test them in both directions."""

import sys
from collections.abc import Sequence
from pathlib import Path

from egg_icc.errors import plain_errors
from egg_icc.experiments.collecting import Group
from egg_icc.experiments.description import Checked, GameDescription, ResultTable
from egg_icc.experiments.paper import cell_of, paper_accuracy
from egg_icc.settings.flags import parse_settings
from egg_icc.settings.reference import Config
from egg_icc.store.folders import as_begun


class Reference(GameDescription[Config]):
    config = Config
    measures = {
        "trained": ("test", "trained", "mean"),
        "swapped": ("test", "swapped", "mean"),
        "trained, among 100": ("test", "contexts", "100", "trained", "mean"),
        "swapped, among 100": ("test", "contexts", "100", "swapped", "mean"),
        "trained, near": ("test", "near", "trained", "mean"),
        "swapped, near": ("test", "near", "swapped", "mean"),
    }

    def check(self, config: Config) -> Checked:
        from egg_icc.training.procedure import check

        digest, notes = check(config)
        return Checked(digest, [f"{config.dataset}: {'; '.join(notes)}"] if notes else [])

    def run(self, config: Config) -> None:
        from egg_icc.training import train

        train(config)

    def page(self, folder: Path, **_: str | None) -> str:
        from egg_icc.reporting.reference import run_page

        return run_page(folder)

    def tables(self, groups: Sequence[Group]) -> list[ResultTable]:
        from egg_icc.reporting.paper_tables import all_paper_tables

        return all_paper_tables(groups)

    def published(self, config: Config, measure: str) -> float | None:
        return paper_accuracy(cell_of(config), measure)


def main(params: Sequence[str]) -> None:
    with plain_errors():
        config = as_begun(parse_settings(Config, params, "python -m egg_icc.games.reference", __doc__))

        # Only now, so that --help and a mistyped flag do not wait for torch.
        from egg_icc.reporting.closing import closing_table
        from egg_icc.training import train

        run = train(config)
        print(closing_table(run))
        for warning in filter(None, map(run.result.get, ("warning", "data_warning"))):
            print(warning, file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
