"""What a game says of itself, once, to get a command, a run folder, sweeps, tables and reports."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

from egg_icc.errors import plain_errors
from egg_icc.flags import parse_settings
from egg_icc.runs.config import AnyConfig, TrainingConfig
from egg_icc.runs.folders import read_result, read_settings
from egg_icc.runs.measures import Measure
from egg_icc.runs.presets import packaged_json
from egg_icc.runs.run import Run
from egg_icc.runs.summary import default_summary
from egg_icc.store.process import import_with_gc_frozen, surviving_closed_output

if TYPE_CHECKING:
    import pandas as pd
    from torch import Tensor, nn

    from egg_icc.agents import DualRoleAgent
    from egg_icc.data import Items
    from egg_icc.engine import Callback
    from egg_icc.runs.setup import Setup


@dataclass(frozen=True)
class ResultTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    records: Sequence[Sequence[Any]] = ()
    """The same figures as rows of the CSV format."""
    covers: Sequence[int] = ()
    """The numbers of the conditions that it shows in full, and that need no row of their own."""
    caption: str = ""
    """Which split, how many seeds, and what each part of a cell means."""
    note: str = ""
    """For the author of a paper, and no part of it."""
    n_labels: int = 1
    """How many of the first columns hold no figures."""


class ResultPlot(NamedTuple):
    title: str
    sources: list[str]
    """The `src` of each image."""
    caption: str


@dataclass(frozen=True)
class SearchPlan:
    """What `search` draws for a game, and how it judges a run."""

    space: Callable[[Any], dict[str, list[Any]]]
    """Given a config, the values to draw for each flag."""
    merit: Callable[[Any, Mapping[str, float]], float]
    """Given a config and the means of an epoch's validation `aux`. From 0, for a run that diverged, to 1."""
    final_merit: Callable[[Any, Mapping[str, Any]], float]
    """Given a config and its result."""
    conditions: Mapping[str, dict[str, Any]] = field(default_factory=lambda: {"all": {}})
    """The settings of each cell in a row, by the cell's name."""
    within_a_row: Iterable[str] = ()
    """The settings in which the cells of one row may differ."""
    width: str = ""
    """The drawn flag whose lowest value wins among draws that are too close to tell apart."""


class Game(Generic[AnyConfig]):
    """A game that runs into a folder. Subclass it, name its `config` and `measures`, and write its `set_up`."""

    # Methods import what they need when they are called, so that `--help` does not wait for torch.
    config: type[AnyConfig]
    measures: Mapping[str, Measure] = {}
    """The figures of a result that tables show, by label. Plots show the first two. By default, the test figures."""
    curves: Mapping[str, Measure] = {}
    """The `aux` values that the progress bar and the learning curves show, by label. By default, all."""
    quantity = ""
    """What its shares are, for the label of an axis."""
    watched: str | None = None
    """The validation `aux` whose rise --patience and --scheduler plateau wait for. By default, the loss's fall."""
    search: SearchPlan | None = None
    reads_tables = False
    """Whether its `page` also takes a table of recorded games that no run wrote."""

    def set_up(self, config: AnyConfig) -> "Setup":
        """Build the game and its data. An `InputError` from here stops the run before it writes anything."""
        raise NotImplementedError(f"{type(self).__name__} needs a set_up(self, config) that returns a Setup")

    def main(self, params: Sequence[str] | None = None) -> None:
        """The game's command. A mistake ends it with one message."""
        module = sys.modules.get(type(self).__module__)
        prog = f"python -m {module.__name__}" if module and hasattr(module, "__path__") else None
        about = type(self).__doc__ or (module.__doc__ if module else None)
        with surviving_closed_output(), plain_errors():
            config = parse_settings(self.config, sys.argv[1:] if params is None else params, prog, about)
            if params is None and isinstance(config, TrainingConfig):  # the process is the command's own
                with import_with_gc_frozen():
                    import_module("egg_icc.runs.training")
            self.command(config)

    def command(self, config: AnyConfig) -> None:
        run = self.run(config)
        print(self.summary(run))
        for key in ("warning", "data_warning"):
            if run.result.get(key):
                print(run.result[key], file=sys.stderr)

    def run(self, config: AnyConfig, callbacks: Sequence["Callback"] = ()) -> Run:
        """Do the run, or what is left of it."""
        from egg_icc.runs.training import train_run

        return self.read(train_run(self, config, callbacks))

    def check(self, config: AnyConfig) -> tuple[str | None, Sequence[str]]:
        """The data's digest and notes, or the `InputError` that an unattended `run` would raise. Nothing is written."""
        from egg_icc.runs.training import check_run

        return check_run(self, config)

    def read(self, folder: str | os.PathLike[str]) -> Run:
        """A stored run, whose weights are not loaded until they are needed."""
        path = Path(folder).expanduser()
        return Run(self, read_settings(path, self.config), path, read_result(path))

    def open(self, folder: str | os.PathLike[str]) -> Run:
        """A stored run. Its `game` is built anew, and has the run's final weights."""
        run = self.read(folder)
        _ = run.game  # now, so that a damaged checkpoint is an error here and a later one changes nothing
        return run

    def rebuild(self, run: Run) -> "nn.Module":
        """An untrained game to load a run's weights into. Override it to open runs without the files of their data."""
        from egg_icc.runs.training import set_up_on_cpu

        return set_up_on_cpu(self, run.config).game

    def messages_about(self, run: Run, agent: "DualRoleAgent", items: "Items") -> "Tensor":
        """The messages `[n, L]` that stand for the items. Override it if a speaker sees more than its item."""
        from egg_icc.play.evaluation import name_items

        return name_items(agent, items.inputs)

    def message_table(self, run: Run) -> "pd.DataFrame":
        """A row for each speaker and item, or if the run has no such messages, for each round that the game logs."""
        from egg_icc.runs.tables import item_message_table, logged_message_table
        from egg_icc.runs.training import set_up_on_cpu

        if run.has_messages:
            return item_message_table(run)
        return logged_message_table(run, set_up_on_cpu(self, run.config))

    def cross_play_table(self, run: Run) -> "pd.DataFrame":
        """A row for each speaker and listener. By default, these are the figures of a `SelfPlayGame` in the result."""
        from egg_icc.runs.tables import logged_cross_play_table

        return logged_cross_play_table(run)

    def summary(self, run: Run) -> str:
        """What the command prints at its end."""
        return default_summary(run)

    def page(self, folder: Path, **reading: str | None) -> str | None:
        """The HTML report of one run, if the game has a better one than the plain page."""
        return None

    def comparison_page(self, folder: Path, **reading: str | None) -> str | None:
        """The report of a folder of this game's runs, if the game has a better one than any sweep gets."""
        return None

    def tables(self, runs: "pd.DataFrame") -> list[ResultTable]:
        """The game's own tables, such as a paper's. `experiments.conditions` describes the `runs`."""
        return []

    def plots(self, runs: "pd.DataFrame") -> list[ResultPlot]:
        """The game's own plots, with which a sweep's report opens."""
        return []

    def published(self, config: AnyConfig, measure: str) -> float | None:
        """A paper's figure to show beside a run."""
        return None

    def grids(self) -> dict[str, Any]:
        """The built-in grids by name, which a game that is a package keeps in its `grids.json`."""
        package = type(self).__module__
        has_grids = hasattr(sys.modules.get(package), "__path__") and (files(package) / "grids.json").is_file()
        return packaged_json(package, "grids.json") if has_grids else {}


Games = Mapping[str, Game[Any]]
"""By name. A grid that names no game is for the first."""
