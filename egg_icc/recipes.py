"""What each constraint and recipe sets. Anything that the user gives overrides it."""

import functools
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

CONSTRAINTS = {
    "baseline": {"self_play": 0.0, "sharing": "none"},
    "self-play": {"self_play": 1.0, "sharing": "none"},
    "shared": {"self_play": 1.0, "sharing": "embeddings"},
    "symmetric": {"self_play": 1.0, "sharing": "all"},
}


@functools.cache
def _presets() -> dict[str, list[dict[str, Any]]]:
    return json.loads(files("egg_icc").joinpath("presets.json").read_text())


def preset(given: Mapping[str, Any]) -> dict[str, Any]:
    """`presets.json` lists each recipe's rules, from general to particular. Every rule whose `when` holds applies."""
    values = dict(CONSTRAINTS[given["constraint"]])
    for rule in _presets()[given["recipe"]]:
        if all(given[name] == value for name, value in rule["when"].items()):
            values |= rule["set"]
    return values
