"""What a setting is when it is left out: today, and when stored work began."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from egg_icc.settings.flags import marks

Rule = dict[str, dict[str, Any]]
"""`{"when": {...}, "set": {...}}`: values for the runs that have all the settings under `when`."""


@dataclass(frozen=True)
class Defaults:
    """One game's defaults and presets at one time."""

    values: dict[str, Any]
    """The default of each setting that existed then. None leaves it to the rules."""
    rules: list[Rule]
    """From general to particular. Every rule that holds applies."""

    def left_out(self, kind: type) -> dict[str, Any]:
        """The default of each of today's settings. One that did not exist has the value that runs had without it."""
        return {name: self.values.get(name, before) for name, before in marks(kind, "before").items()}

    def complete(self, kind: type, given: Mapping[str, Any]) -> dict[str, Any]:
        """The `given` settings, and a value for each of the others."""
        values = self.left_out(kind)
        values |= {name: value for name, value in given.items() if value is not None or name not in values}
        preset: dict[str, Any] = {}
        for rule in self.rules:
            if all(values[name] == value for name, value in rule["when"].items()):
                preset |= rule["set"]
        return values | {name: value for name, value in preset.items() if values[name] is None}

    def preset_names(self) -> set[str]:
        return {name for rule in self.rules for name in rule["set"]}


@functools.cache
def released(game: str) -> Defaults:
    """Those of release 0.1, which stored no record of them. `released.json` never changes."""
    games = json.loads(files("egg_icc.settings").joinpath("released.json").read_text("utf-8"))
    return Defaults(**games[game]) if game in games else Defaults({}, [])
