"""What a setting is when it is left out."""

import functools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

Rule = dict[str, dict[str, Any]]
"""`{"when": {...}, "set": {...}}`: values for the runs that have all the settings under `when`."""


@dataclass(frozen=True)
class Defaults:
    """One game's defaults and presets at one time."""

    values: dict[str, Any]
    """The default of each setting that can change a result. None leaves it to the rules."""
    rules: list[Rule]
    """From general to particular. Every rule that holds applies, and may ask for what an earlier one has set."""

    def complete(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The `given` settings, and a value for each of the others."""
        values = dict(self.values)
        for name, value in given.items():
            if value is not None or name not in self.values:
                values[name] = value
        preset: dict[str, Any] = {}
        for rule in self.rules:
            so_far = {name: preset.get(name) if values[name] is None else values[name] for name in rule["when"]}
            if so_far == rule["when"]:
                preset |= rule["set"]
        if "n_heads" in preset and values.get("hidden"):  # a preset's heads must suit any width that is given
            preset["n_heads"] = math.gcd(preset["n_heads"], values["hidden"])
        return values | {name: value for name, value in preset.items() if values[name] is None}

    def usual(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The value that each of these settings would have if it alone were left out."""
        presets = self.preset_names()
        return {
            name: self.complete({**settings, name: None})[name] if name in presets else self.values.get(name)
            for name in settings
        }

    def preset_names(self) -> set[str]:
        return {name for rule in self.rules for name in rule["set"]}


@functools.cache
def packaged_json(package: str, name: str) -> Any:
    """A file in a game's folder."""
    return json.loads(files(package).joinpath(name).read_text("utf-8"))
