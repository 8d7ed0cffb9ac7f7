"""Training runs, and listing and comparing their results, from Python."""

import numbers
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from egg_icc.errors import InputError
from egg_icc.experiments.launchers import Local
from egg_icc.games.catalogue import GameName, known_games
from egg_icc.runs.config import GameConfig
from egg_icc.runs.game import Games

if TYPE_CHECKING:
    import pandas as pd

    from egg_icc.engine import Callback
    from egg_icc.experiments.comparisons import Comparison
    from egg_icc.runs.run import Run

Results: TypeAlias = "pd.DataFrame | str | os.PathLike[str]"


def train(config: GameConfig | None = None, callbacks: Sequence["Callback"] = ()) -> "Run":
    """Train a run into its folder. `callbacks` are EGG callbacks, and are called after our own.

    >>> from egg_icc import Config
    >>> run = train(Config(n_train=50, n_attributes=3, n_values=10, n_epochs=2, quiet=True, out="runs/example"))
    >>> run.result["epochs"], run.messages()["alice"].shape
    (2, torch.Size([65, 10]))
    """
    games = known_games()
    config = config or next(iter(games.values())).config()
    if (game := games.get(config.GAME)) is None:
        raise InputError(f"the {config.GAME} game is not installed; give these settings to its own run(config)")
    return game.open(game.run(config, callbacks).folder)


def sweep(grid: Any, out: str | os.PathLike[str], jobs: int = 1, *, game: GameName = None) -> "pd.DataFrame":
    """Do each run of a grid that `out` lacks, `jobs` at once, and return what `load_results(out)` gives.

    `grid` maps flags to a value or to several. It may also be a list of such maps, a JSON file or a built-in grid's
    name. `game` is your own `Game`, or its module's name.
    """
    from egg_icc.experiments.grids import open_grid
    from egg_icc.experiments.sweep import run_sweep

    if not isinstance(jobs, numbers.Integral) or jobs < 1:
        raise InputError(f"jobs must be a whole number of at least 1, not {jobs!r}")
    folder = Path(out).expanduser()
    games = known_games(game)
    run_sweep(open_grid(grid, {}, folder, games), games, folder, Local(int(jobs)))
    return load_results(folder, game=game)


def load_results(folder: str | os.PathLike[str], *, game: GameName = None) -> "pd.DataFrame":
    """One row for each finished run in a folder, however deep, or in a file of runs.

    The columns are `run`, `game`, `data_digest`, `departures` from the paper, every setting that can change a result,
    every figure, and `run_folder`. A figure is named by its place in `result.json`: `test_swapped`,
    `test_swapped_low` and `test_swapped_high`, or `accuracy_1` for the first of a list.
    """
    from egg_icc.experiments.collecting import read_results

    games = known_games(game)
    return read_results(Path(folder).expanduser(), games, known_games() if game else games)


def compare(
    results: Results, by: str | Sequence[str], measure: str | None = None, *, game: GameName = None
) -> "pd.DataFrame":
    """A row for each two conditions that differ in the setting `by`, and in nothing else that was chosen.

    `results` is what `load_results` gives, or its folder. `measure` is a column, by default the game's first measure.

    The columns are any settings that tell the rows apart; the conditions `first` and `second`; `n` seeds; the
    `difference`, second less first; `low` and `high`, its 95% interval; `p`, and `p_adjusted` for the number of rows;
    whether the runs are `paired`; `first_mean` and `second_mean`; and a `note`, which is also given as a warning.
    """
    return comparison_of(results, by, measure, game).frame()


def comparison_table(
    results: Results,
    by: str | Sequence[str],
    measure: str | None = None,
    *,
    format: str = "latex",
    game: GameName = None,
) -> str:
    """What `compare` gives, as a table with its caption: in `latex`, `markdown` or `text`."""
    from egg_icc.reporting.comparison import as_table
    from egg_icc.reporting.formats import formatted

    if format not in ("latex", "markdown", "text"):
        raise InputError(f"format must be one of latex, markdown, text, not {format!r}")
    return formatted(as_table(comparison_of(results, by, measure, game)), format)


def as_frame(results: Results, games: Games) -> "pd.DataFrame":
    from egg_icc.experiments.collecting import read_results

    if isinstance(results, str | os.PathLike):
        return read_results(Path(results).expanduser(), games)
    if not hasattr(results, "columns"):
        raise InputError(f"give what load_results gives, or its folder, not a {type(results).__name__}")
    return results


def comparison_of(results: Results, by: str | Sequence[str], measure: str | None, game: GameName) -> "Comparison":
    from egg_icc.experiments.comparisons import compare_results

    games = known_games(game)
    by = [by] if isinstance(by, str) else [*by]
    own_columns = [] if isinstance(results, str | os.PathLike) else by  # a user may have added them
    comparison = compare_results(as_frame(results, games), games, by, measure, own_columns)
    for note in comparison.notes:
        warnings.warn(note, stacklevel=3)
    return comparison
