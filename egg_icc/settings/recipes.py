"""What each constraint and recipe sets. Anything that the user gives overrides it."""

import functools
import json
from importlib.resources import files
from typing import Any

from egg_icc.settings.defaults import Rule

CONSTRAINTS: dict[str, dict[str, Any]] = {
    "baseline": {"self_play": 0.0, "sharing": "none"},
    "self-play": {"self_play": 1.0, "sharing": "none"},
    "shared": {"self_play": 1.0, "sharing": "embeddings"},
    "symmetric": {"self_play": 1.0, "sharing": "all"},
}


@functools.cache
def recipe_rules() -> list[Rule]:
    """`presets.json` lists each recipe's rules, from general to particular."""
    recipes = json.loads(files("egg_icc.settings").joinpath("presets.json").read_text("utf-8"))
    rules: list[Rule] = [{"when": {"constraint": name}, "set": values} for name, values in CONSTRAINTS.items()]
    rules += [rule | {"when": {"recipe": name, **rule["when"]}} for name in recipes for rule in recipes[name]]
    # Every generation gets the same learning rate, and the last one is kept.
    steady = {"patience": 0, "scheduler": "none"}
    return rules + [{"when": {"reset": who}, "set": steady} for who in ("listener", "speaker", "both")]
