"""Training runs and listing their results from Python."""

import numbers
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from egg_icc.errors import InputError
from egg_icc.experiments.collecting import finished_runs
from egg_icc.experiments.grids import open_grid
from egg_icc.experiments.launchers import Local
from egg_icc.games.catalogue import GameName, known_games
from egg_icc.runs.config import GameConfig
from egg_icc.runs.measures import figures_in

if TYPE_CHECKING:
    import pandas as pd

    from egg_icc.engine import Callback
    from egg_icc.runs.agent_run import Run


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
    from egg_icc.experiments.sweep import run_sweep

    if not isinstance(jobs, numbers.Integral) or jobs < 1:
        raise InputError(f"jobs must be a whole number of at least 1, not {jobs!r}")
    folder = Path(out).expanduser()
    run_sweep(*open_grid(grid, {}, folder, known_games(game)), folder, Local(int(jobs)))
    return load_results(folder, game=game)


def load_results(folder: str | os.PathLike[str], *, game: GameName = None) -> "pd.DataFrame":
    """One row for each finished run in a folder, however deep, or in a file of runs.

    The columns are `run`, `game`, `data_digest`, `departures` from the paper, every setting that can change a result,
    and every figure. A figure is named by its place in `result.json`: `test_swapped` and `test_swapped_ci95`, or
    `accuracy_1` for the first of a list.
    """
    import pandas as pd

    return pd.DataFrame(
        {"run": run.name, "game": run.game, "data_digest": run.digest}
        | {"departures": " ".join(run.config.departures() if run.config else ())}
        | run.settings
        | figures_in(run.result)
        for run in finished_runs(Path(folder).expanduser(), known_games(game))
    )
