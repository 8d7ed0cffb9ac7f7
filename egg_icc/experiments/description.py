"""What sweeps, tables and reports need to know of a game. Each game in `egg_icc.games` says it once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple

from egg_icc.experiments.collecting import Group, Keys
from egg_icc.settings.game import AnyConfig, GameConfig


class Checked(NamedTuple):
    """What is known of a run's data before the run."""

    digest: str | None
    notes: Sequence[str] = ()
    """How it was read, for the user."""


@dataclass(frozen=True)
class ResultTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    records: Sequence[Sequence[Any]] = ()
    """The same figures as rows of the CSV format."""
    covers: Sequence[Group] = ()
    """The groups that it shows in full, and that need no row of their own."""


class ResultPlot(NamedTuple):
    title: str
    source: str
    """The `src` of an image."""
    caption: str


class GameDescription(ABC, Generic[AnyConfig]):
    """Methods import what they need when they are called, so that `--help` does not wait for torch."""

    config: type[AnyConfig]
    measures: Mapping[str, Keys]
    """The shares in `result.json` that tables show, by name. Plots show the first two."""

    @abstractmethod
    def check(self, config: AnyConfig) -> Checked:
        """Raise the `InputError` that an unattended `run` would, and write nothing."""

    @abstractmethod
    def run(self, config: AnyConfig) -> None:
        """Do the run, or what is left of it, into `config.folder()`."""

    @abstractmethod
    def page(self, folder: Path, **reading: str | None) -> str:
        """The HTML report of one run. If it is a user's own table, `reading` has its `columns` and `encoding`."""

    def comparison_page(self, folder: Path, **reading: str | None) -> str | None:
        """The report of a folder of this game's runs, if the game has a better one than any sweep gets."""
        return None

    def tables(self, groups: Sequence[Group]) -> list[ResultTable]:
        """The game's own tables of its groups, such as a paper's."""
        return []

    def plots(self, groups: Sequence[Group]) -> list[ResultPlot]:
        """The game's own plots, with which a sweep's report opens."""
        return []

    def published(self, config: AnyConfig, measure: str) -> float | None:
        """A paper's figure to show beside a run."""
        return None


Games = Mapping[str, GameDescription[Any]]


def kinds(games: Games) -> dict[str, type[GameConfig]]:
    return {name: game.config for name, game in games.items()}
