"""The settings and checkpoints of runs of format 1."""

import csv
import io
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from egg_icc.store.files import FORMATS, read_json, read_utf8, write_bytes, write_json
from egg_icc.store.migrations import releases
from egg_icc.store.migrations.items import items
from egg_icc.store.migrations.results import log

_TRIALS = "trials.csv"


def run_config(stored: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A `config.json` with all that today's has. Its `format` stays, since the log beside it has the same."""
    game = str(stored.get("game", "reference"))
    if stored.get("format") != 1 or not releases.is_built_in(game):
        return {**stored, "game": game}
    config = releases.unrecorded(game) | {**stored, "game": game}
    about = {
        "given": releases.given_names(game, config),
        "former_rules": ", ".join(_former_rules(config)),
        "keeps_its_items": _reads_differently(config, folder),
    }
    return todays_settings(config) | about


def todays_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Settings of format 1, as today's flags say the same. Under `ignored` are those that had no effect then."""
    settings = {name: value for name, value in config.items() if name != "twin_distractors"}
    for name, word in {"dataset": "scenes", "encoder": "cnn"}.items():
        if str(settings.get(name)).lower() == word:  # it was a folder, and is a built-in name today
            settings[name] = f"./{settings[name]}"
    ignored: dict[str, Any] = {}
    if "n_train" in settings and not _has_generated_items(settings):
        ignored["n_train"] = None
    if settings.get("game") == "teaching":
        settings = {"patience": 0, "kept_weights": "last"} | settings
        if settings["teacher"] != "oracle" and settings["standardise"] == "off":
            ignored["standardise"] = "auto"
    return settings | ignored | {"ignored": {name: settings[name] for name in ignored}}


def _former_rules(config: Mapping[str, Any]) -> list[str]:
    """The rules that shaped this run, and that no flag gives today."""
    applies = {
        "twins among the distractors": config.get("twin_distractors") and not _has_generated_items(config),
        "near distractors around the target": config.get("near_distractors"),
        "numbers scaled by all items": _has_numbers_of_the_first_release(config),
    }
    return [rule for rule, holds in applies.items() if holds]


def _has_generated_items(config: Mapping[str, Any]) -> bool:
    return config.get("dataset") == "shapes" and config.get("teacher", "oracle") == "oracle"


def _is_of_the_first_release(config: Mapping[str, Any]) -> bool:
    return str(config.get("versions", {}).get("egg_icc")).startswith("0.1.")


def _has_numbers_of_the_first_release(config: Mapping[str, Any]) -> bool:
    """It fitted their scale to the held-out items too, and took a column of frequencies for a feature."""
    notes = " ".join(map(str, config.get("data_notes", ())))
    return _is_of_the_first_release(config) and bool(re.search(r": a number|dense features|standardised", notes))


def _former_reading(config: Mapping[str, Any], folder: Path) -> str:
    """How a replay read its table, if today's reading may differ."""
    if _is_of_the_first_release(config):
        return "a reading of its table without options, exclusions or choices"
    if not (folder / _TRIALS).is_file():
        return ""
    outcomes = {row.get("recorded_correct") for row in csv.DictReader(io.StringIO(read_utf8(folder / _TRIALS)))}
    # A table in which every choice timed out has no outcomes today.
    return "any time-outs counted as people's misses" if outcomes == {"0"} else ""


def _reads_differently(config: Mapping[str, Any], folder: Path) -> bool:
    """Whether the same file may give other items, another split or other trials today."""
    if config.get("replay"):
        has_played = (folder / _TRIALS).is_file()
        return not has_played or bool(_former_reading(config, folder))
    notes = [*map(str, config.get("data_notes", ()))]
    has_repeats = any("same features as" in note for note in notes)
    if has_repeats and config.get("twin_distractors") and config.get("equal_items") == "together":
        return True  # its split counted equal items apart
    numbers = ", ".join(note.partition(": a number")[0] for note in notes if ": a number" in note)
    has_several_numbers = bool(re.search(", | and ", numbers))  # those that vary alike now share a divisor
    return has_several_numbers or _has_numbers_of_the_first_release(config)


def reopen(folder: Path) -> None:
    """Before an unfinished run goes on, give it today's format, in which the rest of its log will be written."""
    stored = read_json(folder / "config.json")
    if stored["format"] != 1:
        return
    config = run_config(stored, folder) | {"format": FORMATS["config.json"]}
    is_replay = config["game"] == "repeated" and config["replay"]
    rules = _former_reading(config, folder) if is_replay else config.get("former_rules")
    if rules:
        config["former_rules"] = f"begun with {rules}"
        print(
            f"{folder} began with {rules}. It finishes under today's rules, and is pooled only with runs that did too",
            file=sys.stderr,
        )
    elif config.get("keeps_its_items") and not is_replay:
        print(f"{folder} goes on with the data that it began with, which may read differently today", file=sys.stderr)
    if (folder / "log.jsonl").is_file():
        text = re.sub(r'"((train_|val_)?tre)":', r'"\1_constant_step":', read_utf8(folder / "log.jsonl"))
        write_bytes(folder / "log.jsonl", text.encode())
    write_json(folder / "config.json", config)


def checkpoint(stored: Mapping[str, Any], config: Path) -> dict[str, Any]:
    """The first checkpoints lacked some keys, and had their settings only in the `config` beside them."""
    found: dict[str, Any] = {"settings": None, "device": None, "diagnosis": None, **stored}
    if stored["format"] != 1:
        return found
    if "items" in found:
        with suppress(LookupError, TypeError, AttributeError, ValueError):  # whoever uses them reports the damage
            found["items"] = items(found["items"])
    if found["settings"] is not None:
        found["settings"] = {name: value for name, value in found["settings"].items() if name != "twin_distractors"}
    elif config.is_file():
        found["settings"] = run_config(read_json(config), config.parent)
    if "terms" in found:  # a learner's once counted its agents too
        found["terms"] = {name: value for name, value in found["terms"].items() if name != "n_agents"}
    if "log" in found:
        found["log"] = log(found["log"], 1)
    return found
