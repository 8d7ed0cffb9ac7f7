"""What the search of one combination, or of one row, works on."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError
from egg_icc.experiments.plans import Settings
from egg_icc.flags import result_settings
from egg_icc.runs.config import CONFIG, GameConfig
from egg_icc.runs.folders import read_config, read_log, with_settings
from egg_icc.runs.game import Game, SearchPlan


@dataclass(frozen=True)
class Tuning:
    game: Game[Any]
    folder: Path
    """It holds a folder for each run of a draw."""
    base: GameConfig
    """The resolved settings, of which a draw replaces some."""
    conditions: Mapping[str, GameConfig]
    """In a row, the same for each condition."""
    choices: Mapping[str, list[Any]]
    """The values of each searched flag that the grid does not set."""
    own_splits: bool

    def config_of(self, base: GameConfig, drawn: Settings) -> GameConfig:
        """A draw's run. One that has begun is known by its settings, since a new flag would change its name."""
        config = with_settings(base, drawn)
        name = config.folder_name()
        for path in self.folder.glob(f"{name.rpartition('_')[0]}_*/{CONFIG}"):
            if result_settings(read_config(path.parent).parse(type(config)).resolved()) == result_settings(config):
                name = path.parent.name
        return with_settings(config, {"out": str(self.folder / name)})


def plan_of(game: Game[Any]) -> SearchPlan:
    if game.search is None:
        raise InputError(f"the {game.config.GAME} game has no space to search; sweep a grid of its settings")
    return game.search


def validations(folder: Path) -> dict[int, dict[str, float]]:
    """The means that a run has logged on validation data, by epoch."""
    return {
        int(row["epoch"]): {name.removeprefix("val_"): value for name, value in row.items() if name.startswith("val_")}
        for row in read_log(folder)
        if "val_loss" in row
    }
