"""What the columns of one game's results mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from egg_icc.errors import InputError
from egg_icc.flags import Flag, flags_of
from egg_icc.runs.game import Game, Games
from egg_icc.runs.measures import Measure

FORMER_RULES = "former_rules"
"""A column of the results that counts as a setting: the rules that shaped a stored run, and that no flag gives."""


@dataclass(frozen=True)
class Schema:
    name: str
    settings: Sequence[str]
    """The columns in which the runs of one condition do not differ."""
    measures: Mapping[str, Measure]
    curves: Mapping[str, Measure]
    quantity: str = ""
    game: Game[Any] | None = None
    """None if the game's code is not at hand."""

    @classmethod
    def of(cls, name: str, games: Games, recorded: Mapping[str, Any]) -> "Schema":
        """From the game, or else from what is `recorded` in the `attrs` of the results."""
        if name in games:
            game = games[name]
            return cls(name, _condition_flags(game), game.measures, game.curves, game.quantity, game)
        if name not in recorded:
            raise InputError(f"these results no longer tell the settings of the {name} game; give it as game=")
        measures = {label: Measure(*one) for label, one in recorded[name]["measures"].items()}
        curves = {label: Measure(*one) for label, one in recorded[name]["curves"].items()}
        return cls(name, recorded[name]["settings"], measures, curves)

    @property
    def flags(self) -> Mapping[str, Flag]:
        return flags_of(self.game.config) if self.game else {}

    @property
    def coordinates(self) -> Sequence[str]:
        return [name for name in self.game.config.COORDINATES if name in self.settings] if self.game else []

    @property
    def value_names(self) -> Mapping[str, Mapping[Any, str]]:
        return self.game.config.VALUE_NAMES if self.game else {}


def recorded_schema(game: Game[Any] | None, stored_settings: Sequence[str]) -> dict[str, Any]:
    """For the `attrs` of the results, so that they can be compared without their game."""
    if game is None:
        return {"settings": [name for name in stored_settings if name != "random_seed"], "measures": {}, "curves": {}}
    return {"settings": _condition_flags(game), "measures": {**game.measures}, "curves": {**game.curves}}


def _condition_flags(game: Game[Any]) -> list[str]:
    flags = flags_of(game.config)
    return [name for name in flags if flags[name].changes == "result" and name != "random_seed"]
