"""Stored runs as a data frame."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from egg_icc.experiments.collecting import finished_runs
from egg_icc.experiments.description import kinds
from egg_icc.games.catalogue import GAMES
from egg_icc.settings.flags import departures, science


def load_results(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """One row for each finished run in a sweep's folder, or for a single run.

    The columns are `run`, `game`, `data_digest`, `departures` from the paper, every setting that can change a result,
    and every figure. A figure is named by its place in `result.json`: `test_swapped` and `test_swapped_ci95`, or
    `accuracy_1` for the first of a list.
    """
    return pd.DataFrame(
        {"run": run.folder.resolve().name, "game": run.config.GAME, "data_digest": run.digest}
        | {"departures": " ".join(departures(run.config))}
        | science(run.config)
        | {name: value for name, value in _figures(run.result, "") if name != "format"}
        for run in finished_runs(Path(folder).expanduser(), kinds(GAMES))
    )


def _figures(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, Mapping | list):
        yield name, value
        return
    if isinstance(value, list) and any(isinstance(one, str) for one in value):  # names or notes, and not figures
        return
    for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value, 1):
        yield from _figures(inner, name if key == "mean" else f"{name}_{key}".lstrip("_"))
