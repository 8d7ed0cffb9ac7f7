"""The defaults and presets of the releases that wrote format 1, which are frozen in `releases.json`.

An edition maps each game to its default `values` and its preset `rules`. A sweep or a search kept one in its
`edition.json`. The file's `first_defaults` are what runs did before they recorded a setting.
"""

import functools
import json
import math
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

Edition = Mapping[str, Mapping[str, Any]]
RELEASES = ("447a078", "69536ed", "first")


@functools.cache
def frozen() -> dict[str, Any]:
    return json.loads(files(__package__).joinpath("releases.json").read_bytes())


def is_built_in(game: str) -> bool:
    return game in frozen()["447a078"]


def unrecorded(game: str, recorded: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The value of each setting in a run that does not record it. A run's name told what differed from these."""
    latest = frozen()["447a078"].get(game, {"values": {}})
    return latest["values"] | dict(recorded or {}) | frozen()["first_defaults"].get(game, {})


def resolved(edition: Edition, game: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a run got under an edition."""
    defaults = edition.get(game) or frozen()["447a078"][game]
    values = unrecorded(game) | defaults["values"]
    values |= {name: value for name, value in given.items() if name in values and value is not None}
    presets: dict[str, Any] = {}
    for rule in defaults["rules"]:
        if rule["when"].items() <= values.items():
            presets |= rule["set"]
    if "n_heads" in presets and values.get("hidden"):
        presets["n_heads"] = math.gcd(presets["n_heads"], values["hidden"])
    if values.get("frequencies"):
        presets["recombine"] = 0.0
    if values.get("metrics_every"):
        values["metrics"] = True
    return values | {name: value for name, value in presets.items() if values[name] is None}


def given_names(game: str, settings: Mapping[str, Any]) -> list[str]:
    """The fewest flags with which some release gave a run these settings. Format 1 did not record them."""
    names = [name for name in unrecorded(game) if name in settings]

    def under(edition: Edition) -> list[str]:
        defaults = unrecorded(game) | edition[game]["values"]
        preset = {name for rule in edition[game]["rules"] for name in rule["set"] if defaults[name] is None}
        chosen = {name: settings[name] for name in names if name not in preset}
        usual = resolved(edition, game, chosen)
        if "n_heads" in preset and usual["hidden"] != settings["hidden"]:  # a preset's heads follow a given width
            usual["n_heads"] = resolved(edition, game, chosen | {"hidden": settings["hidden"]})["n_heads"]
        return [name for name in names if settings[name] != (usual if name in preset else defaults)[name]]

    editions = [frozen()[release] for release in RELEASES if game in frozen()[release]]
    return min(map(under, editions), key=len)
